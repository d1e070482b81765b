"""Convert a Whisper checkpoint (F32) to the f16 file that whisper.cpp loads, without PyTorch."""

import argparse
import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from gguf.vocab import bytes_to_unicode
from safetensors.numpy import load_file

MAGIC = b"lmgg"
F32, F16 = 0, 1
# The keys of config.json, in the header's order.
SIZES = [
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
]
# From Hugging Face's tensor names to whisper.cpp's. Each rule sees the result of those before it.
RENAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"final_layer_norm": "mlp_ln",
    r"layer_norm": "ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the model's folder")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    config = json.loads((arguments.checkpoint / "config.json").read_bytes())
    with arguments.output.open("wb") as output:
        output.write(MAGIC + integers(*(config[size] for size in SIZES), F16))
        write_filters(output, arguments.checkpoint / "preprocessor_config.json")
        write_tokens(output, arguments.checkpoint / "vocab.json")
        for name, tensor in read_tensors(arguments.checkpoint / "model.safetensors"):
            write_tensor(output, name, tensor)


def write_filters(output: BinaryIO, path: Path) -> None:
    filters = np.array(json.loads(path.read_bytes())["mel_filters"], "<f4")
    output.write(integers(*filters.shape) + filters.tobytes())


def write_tokens(output: BinaryIO, path: Path) -> None:
    """The vocabulary spells each byte as a printable character; whisper.cpp wants the bytes."""
    ids = json.loads(path.read_bytes())
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    output.write(integers(len(ids)))
    for token in sorted(ids, key=ids.get):
        spelling = bytes(byte_of[character] for character in token)
        output.write(integers(len(spelling)) + spelling)


def read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    for name, tensor in load_file(path).items():
        for pattern, replacement in RENAMES.items():
            name = re.sub(pattern, replacement, name)
        yield name, tensor


def write_tensor(output: BinaryIO, name: str, tensor: np.ndarray) -> None:
    is_matrix = name.endswith(".weight") and tensor.ndim > 1
    kind, stored = (F16, "<f2") if is_matrix else (F32, "<f4")
    # A convolution's bias is a column, so that it spreads over time.
    shape = (tensor.size, 1) if re.search(r"conv\d\.bias", name) else tensor.shape
    output.write(integers(len(shape), len(name), kind, *reversed(shape)) + name.encode())
    output.write(tensor.astype(stored).tobytes())


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


if __name__ == "__main__":
    main()
