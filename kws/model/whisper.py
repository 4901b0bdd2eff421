"""Start the front end from the bottom of a Whisper encoder."""

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from kws.errors import InputError
from kws.model.encoder import Encoder

LAYER_PARTS = {
    "attention.norm": "self_attn_layer_norm",
    "attention.query": "self_attn.q_proj",
    "attention.output": "self_attn.out_proj",
    "feed_forward.norm": "final_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
}


def load_whisper(encoder: Encoder, name: str) -> None:
    """Copy the stem and first layers. Absolute positions are left out, as a stream has none."""
    with safe_open(hf_hub_download(name, "model.safetensors"), "pt") as file:
        prefix = "model.encoder."
        names = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118 (not a dict)
        whisper = {key.removeprefix(prefix): file.get_tensor(key).float() for key in names}
    width = len(whisper["conv1.bias"])
    if width != encoder.settings.front_width:
        raise InputError(f"{name} has width {width}; set front_width = {width} under [network]")

    weights = {
        "stem.merge.weight": torch.eye(width).repeat(1, 2) / 2,
        "stem.merge.bias": whisper["embed_positions.weight"].mean(0),
    }
    for ours, theirs in (("stem.first", "conv1"), ("stem.second", "conv2")):
        weights[f"{ours}.weight"] = whisper[f"{theirs}.weight"].transpose(1, 2).flatten(1)
        weights[f"{ours}.bias"] = whisper[f"{theirs}.bias"]
    for layer in range(encoder.settings.front_layers):
        whisper[f"layers.{layer}.self_attn.k_proj.bias"] = torch.zeros(width)
        for kind in ("weight", "bias"):
            for ours, theirs in LAYER_PARTS.items():
                weights[f"front.{layer}.{ours}.{kind}"] = whisper[f"layers.{layer}.{theirs}.{kind}"]
            key_value = [whisper[f"layers.{layer}.self_attn.{part}_proj.{kind}"] for part in "kv"]
            weights[f"front.{layer}.attention.key_value.{kind}"] = torch.cat(key_value)
    encoder.load_state_dict(encoder.state_dict() | weights)
