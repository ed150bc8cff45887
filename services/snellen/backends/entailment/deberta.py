"""Runs a DeBERTa-v3 classifier (He, Gao and Chen, arXiv 2111.09543) on one pair of texts.

transformers projects the table of relative positions again on every call, which costs more than the two
sentences do. Here that is done once. Pairs are never batched, so no result depends on another pair.
"""

import json
import math
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from snellen.backends.local.model_thread import checkpoint

MAX_TOKENS = 512
_FREQUENT_TOKENS = 30_000  # the vocabulary is in order of frequency
Linear = Callable[[Tensor], Tensor]
_BLOCK = 64
_ZERO = 128  # inputs are stored without a sign
_LARGEST_INPUT = 127
_LARGEST_WEIGHT = 63  # seven bits, since AVX2 adds pairs of products in sixteen


@dataclass(frozen=True, slots=True)
class Inference:
    """The log odds that a passage entails a claim, and that it contradicts it."""

    entailment: float
    contradiction: float


class _Weights:
    """A model's files, read a tensor at a time."""

    def __init__(self, name: str, revision: str, offline: bool, device: str) -> None:
        download = partial(hf_hub_download, name, revision=revision, local_files_only=offline)
        self.config: dict[str, Any] = json.loads(Path(download("config.json")).read_bytes())
        self.tokenizer = Tokenizer.from_file(download("tokenizer.json"))
        open_tensors: Any = safe_open
        self._file = open_tensors(download("model.safetensors"), "pt", device=device)

    def tensor(self, name: str) -> Tensor:
        return self._file.get_tensor(name).float()

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def norm(self, name: str) -> Linear:
        weight, bias = self.layer(f"{name}.LayerNorm")
        epsilon = self.config["layer_norm_eps"]
        return partial(layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=epsilon)


class _Layer:
    def __init__(self, weights: _Weights, number: int, positions: Tensor) -> None:
        name = f"deberta.encoder.layer.{number}"
        self._heads = weights.config["num_attention_heads"]
        query = weights.layer(f"{name}.attention.self.query_proj")
        key = weights.layer(f"{name}.attention.self.key_proj")
        value = weights.layer(f"{name}.attention.self.value_proj")
        matrices, biases = zip(query, key, value, strict=True)
        self._project = fast_linear(torch.cat(matrices), torch.cat(biases))
        self._position_queries = self._by_head(exact_linear(*query)(positions)).mT.contiguous()
        self._position_keys = self._by_head(exact_linear(*key)(positions)).mT.contiguous()
        self._merge = fast_linear(*weights.layer(f"{name}.attention.output.dense"))
        self._first_norm = weights.norm(f"{name}.attention.output")
        self._widen = fast_linear(*weights.layer(f"{name}.intermediate.dense"))
        self._narrow = fast_linear(*weights.layer(f"{name}.output.dense"))
        self._second_norm = weights.norm(f"{name}.output")

    def attend(self, tokens: Tensor, buckets: Tensor, used: slice) -> Tensor:
        """Return what each token gathers from the others. `buckets` counts within the `used` positions."""
        queries, keys, values = map(self._by_head, self._project(tokens).chunk(3, dim=1))
        buckets = buckets.expand(self._heads, -1, -1)
        scores = queries @ keys.mT
        scores += (queries @ self._position_keys[..., used]).gather(2, buckets)
        scores += (keys @ self._position_queries[..., used]).gather(2, buckets.mT).mT
        scores /= math.sqrt(3 * queries.shape[2])
        return (scores.softmax(dim=2) @ values).transpose(0, 1).flatten(1)

    def update(self, tokens: Tensor, gathered: Tensor) -> Tensor:
        tokens = self._first_norm(tokens + self._merge(gathered))
        return self._second_norm(tokens + self._narrow(gelu(self._widen(tokens))))

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, (self._heads, -1)).transpose(0, 1)


class Classifier:
    """A model for natural-language inference. It runs on a GPU if there is one."""

    def __init__(self, name: str, revision: str, offline: bool) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        weights = _Weights(name, revision, offline, device)
        config = weights.config
        self._tokenizer = weights.tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.encode_special_tokens = True  # so that "[SEP]" in an answer stays text
        self._embeddings = weights.tensor("deberta.embeddings.word_embeddings.weight")
        self._mean_embedding = self._embeddings[:_FREQUENT_TOKENS].mean(dim=0)
        self._norm = weights.norm("deberta.embeddings")
        positions = weights.norm("deberta.encoder")(weights.tensor("deberta.encoder.rel_embeddings.weight"))
        self._layers = [_Layer(weights, number, positions) for number in range(config["num_hidden_layers"])]
        self._buckets = _position_buckets(config["position_buckets"]).to(device)
        self._pool = exact_linear(*weights.layer("pooler.dense"))
        self._classify = exact_linear(*weights.layer("classifier"))
        self._labels = [config["label2id"][label] for label in ("entailment", "neutral", "contradiction")]

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text).ids)

    def infer(self, passage: str, claim: str) -> Inference:
        ids = self._tokenizer.encode(passage, claim).ids
        buckets = self._buckets[: len(ids), : len(ids)]
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        buckets = buckets - used.start
        tokens = self._norm(self._embeddings[ids])
        for layer in self._layers:
            checkpoint()
            gathered = layer.attend(tokens, buckets, used)
            kept = 1 if layer is self._layers[-1] else len(ids)  # the result is read from the first token
            tokens = layer.update(tokens[:kept], gathered[:kept])
        logits = self._classify(gelu(self._pool(tokens)))[0]
        entailment, neutral, contradiction = logits[self._labels].tolist()
        return Inference(
            entailment=float(entailment - np.logaddexp(neutral, contradiction)),
            contradiction=float(contradiction - np.logaddexp(neutral, entailment)),
        )

    def word_vectors(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for each word. Words of like meaning have a large dot product."""
        vectors = torch.zeros(len(words), len(self._mean_embedding), device=self._embeddings.device)
        for row, word in enumerate(words):
            if ids := self._tokenizer.encode(word, add_special_tokens=False).ids:
                vectors[row] = self._embeddings[ids].mean(dim=0) - self._mean_embedding
        result: NDArray[np.float32] = torch.nn.functional.normalize(vectors, dim=1).cpu().numpy()
        return result


def _position_buckets(count: int) -> Tensor:
    """Return, for each pair of tokens, the row of the position table that stands for their distance.

    Near distances have a row each, and far ones share rows on a logarithmic scale.
    """
    near = count // 2
    places = torch.arange(MAX_TOKENS)
    distances = places[:, None] - places[None, :]
    growth = torch.log(distances.abs().clamp_min(near) / near) / math.log((MAX_TOKENS - 1) / near)
    far = (torch.ceil(growth * (near - 1)) + near) * distances.sign()
    rows = torch.where(distances.abs() <= near, distances, far).long() + count
    return rows.clamp(0, 2 * count - 1)


def fast_linear(weight: Tensor, bias: Tensor) -> Linear:
    """Return the layer in integers on an x86 CPU, and as it is anywhere else."""
    on_x86 = weight.device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if on_x86 and hasattr(torch.ops.onednn, "qlinear_pointwise"):
        return IntegerLinear(weight, bias)
    return exact_linear(weight, bias)


def exact_linear(weight: Tensor, bias: Tensor) -> Linear:
    return partial(torch.nn.functional.linear, weight=weight, bias=bias)


class IntegerLinear:
    """A linear layer whose weights and inputs are rounded, with a scale for each row of either.

    A few of DeBERTa's features are far larger than the rest, which rounding would then wipe out. Both sides
    are therefore rotated first. That spreads the large features out, and leaves the product as it was.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._rotation = _hadamard(_BLOCK)
        self._bias = bias
        weight = self._rotate(weight)
        self._scales = weight.abs().amax(dim=1) / _LARGEST_WEIGHT
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        rounded = (weight / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def __call__(self, tokens: Tensor) -> Tensor:
        tokens = self._rotate(tokens)
        scales = tokens.abs().amax(dim=1, keepdim=True).clamp_min(1e-6) / _LARGEST_INPUT
        rounded = (tokens / scales).add_(_ZERO + 0.5).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            qx=rounded,
            x_scale=1.0,
            x_zero_point=_ZERO,
            qw=self._packed,
            w_scale=self._scales,
            w_zero_point=self._zeros,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return torch.addcmul(self._bias, product, scales)

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, _BLOCK) @ self._rotation).view(rows.shape)


def _hadamard(size: int) -> Tensor:
    """Return an orthogonal matrix whose entries all have the same magnitude."""
    step = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    matrix = step
    while len(matrix) < size:
        matrix = torch.kron(step, matrix)
    return matrix
