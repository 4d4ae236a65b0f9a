from explorer.labs.papers.doubts import pooled


def test_warnings_that_differ_only_in_a_percentage_are_said_once():
    doubts = {
        "a": ["None fired for 0.22% of inputs.", "Layer 3 is silent."],
        "b": ["None fired for 100% of inputs.", "Layer 3 is silent.", "5% are ties."],
        "c": ["None fired for 100% of inputs."],
    }
    assert pooled(doubts) == [
        "None fired for 0.22% (a), 100% (b, c) of inputs.",
        "Layer 3 is silent. (a, b)",
        "5% are ties. (b)",
    ]
