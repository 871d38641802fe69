"""WADBERT from PyTorch's own layers: the reference and the peer.

Linear layers see only real tokens, the last layer computes only [CLS], and attention and the GRU
are padded within buckets of like length.

A request is a dict with `malicious` and, for each channel, a list of pieces. A piece has its
`text` and its `tokens`, each an id with the start and end of the characters that it covers.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

Json = dict[str, Any]
CHANNELS = ("url", "payload")
MASKED = -1e4


class Bucket(NamedTuple):
    """Some pieces of like length."""

    characters: Tensor
    sizes: Tensor
    # For each token, the GRU's states before and after its characters.
    starts: Tensor
    ends: Tensor
    # Each piece's rows among all tokens, what hides their padding, and which are not padding.
    rows: Tensor
    mask: Tensor
    present: Tensor


class Block(nn.Module):
    def __init__(self, config: Json, dropout: float) -> None:
        super().__init__()
        width, inner = config["width"], config["feedForward"]
        self.heads, self.size = config["heads"], width // config["heads"]
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.attended = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, config["epsilon"])
        self.expand, self.contract = nn.Linear(width, inner), nn.Linear(inner, width)
        self.output_norm = nn.LayerNorm(width, config["epsilon"])
        self.dropout = nn.Dropout(dropout)

    def attend(self, queries: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
        parts = (queries, *keys_values.chunk(2, -1))
        heads = [
            part.reshape(mask.shape[0], -1, self.heads, self.size).transpose(1, 2) for part in parts
        ]
        context = functional.scaled_dot_product_attention(
            *heads, mask[:, None, None].to(heads[0].dtype)
        )
        return context.transpose(1, 2).reshape(-1, self.heads * self.size)

    def finish(self, x: Tensor, context: Tensor) -> Tensor:
        """On three axes, which ONNX Runtime's fusions need."""
        x = self.attention_norm(x[None] + self.dropout(self.attended(context[None])))
        x = self.output_norm(x + self.dropout(self.contract(functional.gelu(self.expand(x)))))
        return x[0]

    def forward(self, x: Tensor, buckets: list[Bucket]) -> Tensor:
        queries, keys_values = self.query(x), self.key_value(x)
        contexts = [
            pick(self.attend(pick(queries, b.rows), pick(keys_values, b.rows), b.mask), b.present)
            for b in buckets
        ]
        return self.finish(x, torch.cat(contexts))

    def first_rows(self, x: Tensor, buckets: list[Bucket]) -> Tensor:
        keys_values, firsts = self.key_value(x), [pick(x, b.rows[:, 0]) for b in buckets]
        contexts = [
            self.attend(self.query(first), pick(keys_values, b.rows), b.mask)
            for first, b in zip(firsts, buckets, strict=True)
        ]
        return self.finish(torch.cat(firsts), torch.cat(contexts))

    def fuse(self, x: Tensor, mask: Tensor) -> Tensor:
        context = self.attend(self.query(x), self.key_value(x), mask)
        return self.finish(x.flatten(0, 1), context).reshape(x.shape)


def pick(table: Tensor, rows: Tensor) -> Tensor:
    """Unlike indexing, this has a fast backward pass."""
    return functional.embedding(rows, table)


class Channel(nn.Module):
    def __init__(self, config: Json, vocabulary: int, fused: bool, dropout: float) -> None:
        super().__init__()
        encoder = config["encoder"]
        self.width = width = encoder["width"]
        self.symbols = nn.Embedding(config["characters"], width)
        self.gru = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.projection = nn.Linear(width, width)
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(encoder["positions"], width)
        self.norm = nn.LayerNorm(width, encoder["epsilon"])
        self.blocks = nn.ModuleList(Block(encoder, dropout) for _ in range(encoder["layers"]))
        self.fusion = Block(encoder, dropout) if fused else None
        self.classifier = nn.Linear(width, 1)
        self.dropout = nn.Dropout(dropout)

    def from_characters(self, bucket: Bucket) -> Tensor:
        """Equations 1 to 4, with a zero state before and after each text."""
        symbols = self.symbols(bucket.characters)
        packed = rnn.pack_padded_sequence(symbols, bucket.sizes, batch_first=True)
        states = rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0]
        forward, backward = states.chunk(2, -1)
        forward = functional.pad(forward, (0, 0, 1, 0)).flatten(0, 1)
        backward = functional.pad(backward, (0, 0, 0, 1)).flatten(0, 1)
        differences = [
            pick(forward, bucket.ends) - pick(forward, bucket.starts),
            pick(backward, bucket.starts) - pick(backward, bucket.ends),
        ]
        return torch.cat(differences, -1)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each request's features, and which of them are padding."""
        ids, places, members, *rest = inputs
        size = len(Bucket._fields)
        buckets = [Bucket(*rest[start : start + size]) for start in range(0, len(rest), size)]
        characters = self.projection(torch.cat([self.from_characters(b) for b in buckets]))
        x = self.norm(self.dropout(self.tokens(ids)) + self.positions(places) + characters)
        for block in self.blocks[:-1]:
            x = block(x, buckets)
        features = pick(self.blocks[-1].first_rows(x, buckets), members.clamp(min=0))
        padding = members < 0
        return (self.fusion.fuse(features, padding * MASKED) if self.fusion else features), padding


class Wadbert(nn.Module):
    def __init__(self, config: Json, weights: dict[str, Tensor], dropout: float) -> None:
        super().__init__()
        self.mean = config["pooling"] == "Mean"
        self.channels = nn.ModuleDict()
        for name in CHANNELS:
            vocabulary = len(weights[f"{name}.encoder.tokens"])
            self.channels[name] = Channel(
                config["channels"][name], vocabulary, self.mean and name == "payload", dropout
            )
        for parameter, name, view in self.layout():
            parameter.data.copy_(view(weights[name]))

    def layout(self) -> Iterator[tuple[Tensor, str, Callable[[Tensor], Tensor]]]:
        """Each parameter, the Parapet weight that holds it, and how to view it there."""
        tables = {
            "symbols": "characters.gru.embedding",
            "tokens": "encoder.tokens",
            "positions": "encoder.positions",
        }
        parents = {"projection": "characters.", "norm": "encoder.", "blocks": "encoder."}
        for path, parameter in self.channels.named_parameters():
            channel, module, rest = path.split(".", 2)
            if module in tables:
                yield parameter, f"{channel}.{tables[module]}", torch.Tensor.detach
            elif module == "gru":
                kind, side = rest.split("_")[:2]
                name = f"{channel}.characters.gru.{'input' if side == 'ih' else 'recurrent'}.{kind}"
                yield (
                    parameter,
                    name,
                    half(int(side == "ih"), int(rest.endswith("reverse")), parameter),
                )
            else:
                yield (
                    parameter,
                    f"{channel}.{parents.get(module, '')}{module}.{rest}",
                    half(0, None, parameter),
                )

    def forward(self, *inputs: Tensor) -> Tensor:
        """Each request's logits for an attack: one, or one for each piece under max pooling."""
        votes = []
        halves = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        for channel, own in zip(self.channels.values(), halves, strict=True):
            features, padding = channel(own)
            if self.mean:
                present = ~padding[:, :, None]
                votes.append(
                    channel.classifier((features * present).sum(1) / present.sum(1).clamp(min=1))
                )
            else:
                votes.append(channel.classifier(features)[:, :, 0] + padding * MASKED)
        return votes[0] + votes[1] if self.mean else torch.cat(votes, 1)


def half(axis: int, direction: int | None, parameter: Tensor) -> Callable[[Tensor], Tensor]:
    """Parapet stores matrices transposed, vectors as rows, and a GRU's directions together."""

    def view(weight: Tensor) -> Tensor:
        part = weight if direction is None else weight.chunk(2, axis)[direction]
        return part.T if parameter.dim() == 2 else part[0]

    return view


def padded(rows: list[list[int]], filler: int) -> Tensor:
    width = max(1, *map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])


def bucket_of(pieces: list[Json], first_row: int, others: int, device: str) -> Bucket:
    codes = [map(ord, piece["text"]) for piece in pieces]
    characters = padded([[c if c < 128 else 128 + c % others for c in text] for text in codes], 0)
    starts, ends, rows = [], [], []
    for number, piece in enumerate(pieces):
        offset = number * (characters.shape[1] + 1)
        # [CLS] covers the whole text.
        spans = [(0, len(piece["text"])), *(token[1:] for token in piece["tokens"][1:])]
        starts += [offset + start for start, _ in spans]
        ends += [offset + end for _, end in spans]
        rows.append(list(range(first_row, first_row := first_row + len(spans))))
    padding = padded(rows, -1) < 0
    return Bucket(
        characters.to(device),
        torch.tensor([len(piece["text"]) for piece in pieces]),
        torch.tensor(starts, device=device),
        torch.tensor(ends, device=device),
        padded(rows, 0).to(device),
        (padding * MASKED).to(device),
        (~padding).flatten().nonzero()[:, 0].to(device),
    )


def inputs_of(
    requests: list[Json], config: Json, device: str = "cpu", buckets: int = 1
) -> list[Tensor]:
    """The tensors for each channel. Each distinct piece is encoded once, as in Parapet."""
    tensors = []
    for channel in CHANNELS:
        distinct = {piece["text"]: piece for request in requests for piece in request[channel]}
        pieces = sorted(distinct.values(), key=lambda piece: len(piece["text"]), reverse=True)
        numbers = {piece["text"]: number for number, piece in enumerate(pieces)}
        # An exported graph needs something in each bucket.
        pieces += [{"text": "a", "tokens": [[0, 0, 0]]}] * (buckets - len(pieces))
        members = [[numbers[piece["text"]] for piece in request[channel]] for request in requests]
        ids = [token[0] for piece in pieces for token in piece["tokens"]]
        places = [place for piece in pieces for place in range(len(piece["tokens"]))]
        shared = (torch.tensor(ids), torch.tensor(places), padded(members, -1))
        tensors += [tensor.to(device) for tensor in shared]
        first_rows = [0, *accumulate(len(piece["tokens"]) for piece in pieces)]
        others = config["channels"][channel]["characters"] - 128
        for start, end in pairwise(len(pieces) * part // buckets for part in range(buckets + 1)):
            tensors += bucket_of(pieces[start:end], first_rows[start], others, device)
    return tensors


def loss_of(votes: Tensor, malicious: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(votes.float().logsumexp(1), malicious)


def optimizer_of(model: Wadbert, rate: float) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [weight for weight in model.parameters() if weight.dim() == rank],
            "weight_decay": decay,
        }
        for rank, decay in ((2, 0.01), (1, 0.0))
    ]
    return torch.optim.AdamW(groups, rate, fused=True)


def take_step(model: Wadbert, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
