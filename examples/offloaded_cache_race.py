#!/usr/bin/env python3
"""A race in transformers 5.17, for the checker to find. It needs a GPU, and downloads nothing.

    towpath check -- python offloaded_cache_race.py    reports the race, though the results are right
    python offloaded_cache_race.py --busy              shows that it changes them once the GPU falls behind the host

The offloaded cache fetches each layer on a side stream, which waits neither for the layer's download nor for the
kernels that still read the memory which it is given.
"""

import sys
from importlib import import_module
from typing import Any

torch = import_module("torch")
transformers = import_module("transformers")

BUSY_CYCLES = 20_000_000


def scores(model: Any, prompt: Any, cache: str) -> Any:
    output = model.generate(
        prompt, max_new_tokens=8, cache_implementation=cache, output_logits=True, return_dict_in_generate=True
    )
    return torch.stack(output.logits)


def main() -> None:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        hidden_size=256, intermediate_size=512, num_hidden_layers=4, num_attention_heads=4, pad_token_id=0
    )
    model = transformers.LlamaForCausalLM(config).to("cuda").eval()
    prompt = torch.randint(3, config.vocab_size, (1, 64), device="cuda")
    expected = scores(model, prompt, "dynamic")
    if "--busy" in sys.argv:
        # This stands for the longer kernels of a larger model.
        for layer in model.model.layers:
            layer.register_forward_pre_hook(lambda *_: torch.cuda._sleep(BUSY_CYCLES))
    is_same = torch.equal(scores(model, prompt, "offloaded"), expected)
    print(f"The offloaded cache gave {'the same' if is_same else 'WRONG'} results.")


if __name__ == "__main__":
    main()
