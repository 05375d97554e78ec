"""Each failure of the model hub is one refusal, with the library's reason and its own remedy."""

import numpy as np
import pytest
import safetensors.numpy

from tests import fake_hub
from videotext.errors import InputError
from videotext.pretrained import hub


@pytest.fixture
def server(tmp_path):
    (folder := tmp_path / "model").mkdir()
    safetensors.numpy.save_file({"w": np.ones(2, np.float32)}, folder / "model.safetensors")
    with fake_hub.serving({"some/model": folder}, tmp_path / "cache") as found:
        yield found


@pytest.mark.parametrize(
    ("name", "fault", "message", "most_requests"),
    [
        ("some/model", "model.safetensors", "peer closed connection.* Try again", 7),
        ("some/model", "gated", "gated repo.* Accept its terms", 1),
        ("some/modle", None, "Repository Not Found.* Check the name", 1),
        ("no/such/folder", None, "must be in the form.* Check the name", 0),
        ("some/model", "busy", "429 Too Many Requests.* Try again", 7),
        ("some/model", "down", "Server disconnected.* Try again", 7),
    ],
)
def test_a_failure_is_explained_and_not_taken_for_a_missing_file(
    server, name, fault, message, most_requests
):
    server.fault = fault
    with pytest.raises(InputError, match=f"{message}.*, or give a folder.$"):
        hub.read_checkpoint(name)
    assert len(server.requests) <= most_requests


def test_a_model_with_no_weights_says_which_would_do(server, tmp_path):
    (tmp_path / "model/model.safetensors").unlink()
    with pytest.raises(InputError, match=r"Entry Not Found.*pytorch_model.bin, would do"):
        hub.read_checkpoint("some/model")


def test_a_cached_pickle_opens_at_once_when_the_hub_is_down(server, tmp_path, monkeypatch):
    (tmp_path / "model/model.safetensors").rename(tmp_path / "model/pytorch_model.bin")
    monkeypatch.setattr(hub, "read_state_dict", hub.read_safetensors)
    hub.read_checkpoint("some/model")
    server.fault, server.requests = "down", []
    assert hub.read_checkpoint("some/model")["w"].tolist() == [1, 1]
    assert server.requests == [("HEAD", "pytorch_model.bin")]
