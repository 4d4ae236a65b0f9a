"""The settings that several labs share, each class on top of the last: a neuron, dense layers, a Boolean function."""
