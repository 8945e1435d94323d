"""Download a Llama-architecture SmolLM model and write FOLDER/model.gguf. Usage: llama_convert.py MODEL FOLDER"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy to read bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer, tokenizer, chat_template):
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def add_weights(writer, config, weights):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in weights.items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two rotary halves of each head
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        stored = tensor.astype("float32").astype("float16" if tensor.ndim == 2 else "float32")
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)


def main(model, folder):
    def fetch(name):
        return Path(hf_hub_download(model, name, local_dir=folder))

    def read(name):
        return json.loads(fetch(name).read_bytes())

    config, writer = read("config.json"), gguf.GGUFWriter(Path(folder) / "model.gguf", "llama")
    add_shape(writer, config)
    add_tokenizer(writer, read("tokenizer.json"), read("tokenizer_config.json")["chat_template"])
    add_weights(writer, config, load_file(fetch("model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
