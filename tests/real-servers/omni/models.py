"""Writes model folders without weights: models.py TOKENIZER_FOLDER MODELS_FOLDER

The names are Qwen's, so that vLLM-Omni picks its Qwen code. The contents are ours, around a
borrowed tokenizer.
"""

import json
import sys
from pathlib import Path
from typing import Any

import transformers

SPEAKERS = ["vivian", "ryan", "aiden", "dylan", "eric", "ono_anna", "serena", "sohee", "uncle_fu"]
LANGUAGES = ["chinese", "english", "french", "german", "italian", "japanese", "korean"]
MEDIA_TOKENS = {
    "image_token": "<|image_pad|>",
    "audio_token": "<|audio_pad|>",
    "video_token": "<|video_pad|>",
    "vision_bos_token": "<|vision_start|>",
    "vision_eos_token": "<|vision_end|>",
    "audio_bos_token": "<|audio_start|>",
    "audio_eos_token": "<|audio_end|>",
}
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}"
    "{% elif part.type == 'audio' %}<|audio_start|><|audio_pad|><|audio_end|>"
    "{% else %}<|vision_start|><|{{ part.type }}_pad|><|vision_end|>{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def main(tokenizer_folder: Path, models: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        tokenizer_folder, extra_special_tokens=MEDIA_TOKENS
    )
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.model_max_length = 131072
    for task, kind in [
        ("CustomVoice", "custom_voice"),
        ("Base", "base"),
        ("VoiceDesign", "voice_design"),
    ]:
        write_tts(models / f"Qwen/Qwen3-TTS-12Hz-1.7B-{task}", kind, tokenizer)
    write_omni(models / "Qwen/Qwen3-Omni-30B-A3B-Instruct", tokenizer)
    write_json(
        models / "Qwen/Qwen-Image/model_index.json",
        {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.34.0"},
    )


def write_tts(folder: Path, kind: str, tokenizer: Any) -> None:
    speakers = SPEAKERS if kind == "custom_voice" else []
    talker = {
        "spk_id": {name: 3000 + index for index, name in enumerate(speakers)},
        "spk_is_dialect": dict.fromkeys(speakers, False),
        "codec_language_id": {name: 2050 + index for index, name in enumerate(LANGUAGES)},
    }
    config = {
        "model_type": "qwen3_tts",
        "architectures": ["Qwen3TTSForConditionalGeneration"],
        "tts_model_type": kind,
        "talker_config": talker,
    }
    write_json(folder / "config.json", config)
    write_json(
        folder / "speech_tokenizer/config.json",
        {"output_sample_rate": 24000, "encode_downsample_rate": 1920},
    )
    tokenizer.save_pretrained(folder)


def write_omni(folder: Path, tokenizer: Any) -> None:
    token_id = tokenizer.convert_tokens_to_ids
    thinker = {
        f"{kind}_token_id": token_id(f"<|{kind}_pad|>") for kind in ["audio", "image", "video"]
    }
    for kind in ["audio", "vision"]:
        thinker |= {
            f"{kind}_{edge}_token_id": token_id(f"<|{kind}_{edge}|>") for edge in ["start", "end"]
        }
    thinker["text_config"] = {"vocab_size": len(tokenizer), "max_position_embeddings": 65536}
    config = {
        "model_type": "qwen3_omni_moe",
        "architectures": ["Qwen3OmniMoeForConditionalGeneration"],
        "enable_audio_output": True,
        "thinker_config": thinker,
        "talker_config": {"speaker_id": {"chelsie": 2301, "ethan": 2302, "aiden": 2303}},
    }
    write_json(folder / "config.json", config)
    preprocessor = {
        "processor_class": "Qwen3OmniMoeProcessor",
        "feature_extractor_type": "WhisperFeatureExtractor",
        "image_processor_type": "Qwen2VLImageProcessor",
        "feature_size": 128,
        "sampling_rate": 16000,
        "chunk_length": 300,
        "patch_size": 16,
        "merge_size": 2,
        "temporal_patch_size": 2,
        "min_pixels": 3136,
        "max_pixels": 12845056,
    }
    write_json(folder / "preprocessor_config.json", preprocessor)
    tokenizer.save_pretrained(folder)


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
