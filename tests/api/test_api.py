import numpy as np
import pandas as pd
import pytest
from PIL import Image

import explorer
from explorer import Dense, Network, Neuron, labs
from explorer.sources.drive import counted, drive, true_boxes


def test_save_and_load_take_results_networks_and_detectors(tmp_path):
    explorer.save(result := labs.Neuron().run(), tmp_path / "result.nc")
    assert explorer.load(tmp_path / "result.nc").identical(result)
    explorer.save(Network.chain([Dense(np.eye(3))], Neuron("lif", 0.25)), tmp_path / "network.safetensors")
    assert explorer.load(tmp_path / "network.safetensors").neuron == Neuron("lif", 0.25)
    explorer.save(explorer.load("yolo").at(3), tmp_path / "detector.safetensors")
    detector = explorer.load(tmp_path / "detector.safetensors")
    assert (detector.s_max, detector.class_names) == (3, ("vehicle",))


def test_frames_are_those_of_the_recording_at_the_rate_and_start_asked_for(tmp_path):
    greys = [Image.new("L", (12, 8), 20 * number) for number in range(10)]
    greys[0].save(clip := tmp_path / "clip.gif", save_all=True, append_images=greys[1:], duration=100)
    whole = explorer.read_frames(clip, 4)
    assert whole.dtype == np.uint8 and whole.shape == (10, 4, 4, 3)
    assert explorer.read_frames(str(clip), 4, frames=3, frame_rate=5, start=0.3)[:, 0, 0, 0].tolist() == [60, 100, 140]


def test_the_drives_frames_and_boxes_are_of_the_same_street_and_time():
    frames = explorer.read_frames("drive", 16, frames=2, start=2, frame_rate=4, seed=3, speed=2)
    np.testing.assert_array_equal(frames[1], drive(3, 2).read(np.array([2.25]), 16)[2.25])
    table, boxes = explorer.drive_boxes(2.25, 416, seed=3, speed=2), true_boxes(3, 2, 2.25, 416)
    found = table.loc[table.counted, ["left", "top", "right", "bottom"]]
    assert len(found) and found.values.tolist() == boxes.corners[counted(boxes, 416)].tolist()


def test_a_tables_examples_are_scaled_by_column_as_training_does_it(tmp_path):
    rows = {
        "small": [1, 2, 3, 2],
        "large": [100, 500, 300, 200],
        "label": list("baba"),
        "split": [*["train"] * 3, "test"],
    }
    pd.DataFrame(rows).to_csv(tmp_path / "table.csv", index=False)
    assert {name: part.tolist() for name, part in explorer.read_examples(tmp_path / "table.csv").items()} == {
        "classes": ["a", "b"],
        "x_train": [[0, 0], [0.5, 1], [1, 0.5]],
        "y_train": [1, 0, 1],
        "x_test": [[0.5, 0.25]],
        "y_test": [0],
    }


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: explorer.save("result.nc", None), "and then a path"),
        (lambda: explorer.load("table.csv"), "table.csv: load reads"),
        (lambda: explorer.load("missing.safetensors"), "missing.safetensors"),
        (lambda: explorer.read_frames("missing.mp4", 8), "source: there is no file"),
        (lambda: explorer.read_frames("drive", 0), "size must be"),
        (lambda: explorer.read_frames("drive", 4000, frames=10**5), "GB of memory"),
        (lambda: explorer.read_frames("vtest", 8, frame_rate=100), "never invented"),
        (lambda: explorer.drive_boxes(np.nan, 8), "time: NaN"),
        (lambda: explorer.read_examples("digits", coding="grey"), "coding must be"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
