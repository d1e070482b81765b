"""Convert a SmolLM2 checkpoint (Llama architecture, BF16) to an f16 GGUF file, without PyTorch."""

import argparse
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the model's folder")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    config = json.loads((arguments.checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(arguments.output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, arguments.checkpoint)
    add_weights(writer, config, arguments.checkpoint / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_tensors(path):
        if "q_proj" in name:
            tensor = interleave_rotary_halves(tensor, config["num_attention_heads"])
        elif "k_proj" in name:
            tensor = interleave_rotary_halves(tensor, config["num_key_value_heads"])
        # llama.cpp wants the norms, which are vectors, in f32.
        stored = tensor.astype("<f2") if tensor.ndim == 2 else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)


def read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """NumPy has no BF16, so each value is widened to the f32 whose upper half it is."""
    content = memoryview(path.read_bytes())
    (header_size,) = struct.unpack("<Q", content[:8])
    header = json.loads(bytes(content[8 : 8 + header_size]))
    header.pop("__metadata__", None)
    data = content[8 + header_size :]
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{path}: {name} is {entry['dtype']}; only BF16 is supported")
        start, end = entry["data_offsets"]
        widened = np.frombuffer(data[start:end], "<u2").astype("<u4") << 16
        yield name, widened.view("<f4").reshape(entry["shape"])


def interleave_rotary_halves(tensor: np.ndarray, heads: int) -> np.ndarray:
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


if __name__ == "__main__":
    main()
