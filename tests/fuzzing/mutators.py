"""Changes that keep most of a file valid. libFuzzer's own mostly break it at the first step, and so reach little."""

import json
import math
import re
import struct
from copy import deepcopy
from random import Random

import atheris

EXTREME_WORDS = (0, 1, 2, 3, 4, 8, 0x7F, 0xFF, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF)
EXTREME_NUMBERS = (b"0", b"-1", b"1", b"2", b"7", b"?", b"255", b"65536", b"2147483648", b"9" * 18, b"9" * 5000)
EXTREME_TEXTS = ("", ".", "..", "a/b", "a\0", "\ud800", "a" * 300, "bool", "uint8", "int4", "int64", "bf16", "fp64")
EXTREME_VALUES = (
    *(0, 0, 1, -1, 2, 3, -3, 300, 20_000, 1 << 28, (1 << 31) - 1, (1 << 63) - 1, -(1 << 63)),
    *(0.0, -0.5, 1e-300, 1e300, math.inf, math.nan, True, False, None, {}),
    *([], [0], [1], [-1], [None], [0, 1 << 28], [1 << 28, 0], [20_000, 1], [1, 20_000], [20_000], [1] * 70),
    *EXTREME_TEXTS,
)
TOKEN_KINDS = [
    re.compile(pattern)
    for pattern in (
        rb"[0-9]+",
        rb"%[\w#]+",
        rb"tosa\.\w+",
        rb"(?:ui|i|bf|f)[0-9]\w*",
        rb"tensor<[^<>]*>|!tosa\.shape<\w+>",
        rb"dense\w*<[^<>]*>",
        rb"[A-Za-z_]+",
        rb'"[^"\n]*"',
        rb"[^\n]*\n",
    )
]


def mutate_words(data, max_size, seed):
    """For binary formats. It changes 32-bit words in place, since inserting a byte breaks every offset."""
    random = Random(seed)
    if len(data) < 16 or random.random() < 0.25:
        return atheris.Mutate(data, max_size)
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 3))):
        at, other = (4 * random.randrange(len(data) // 4) for _ in range(2))
        word, elsewhere = (struct.unpack_from("<I", data, position)[0] for position in (at, other))
        nearby, flipped = word + random.randint(-8, 8), word ^ 1 << random.randrange(32)
        choices = (random.choice(EXTREME_WORDS), elsewhere, nearby, flipped)
        struct.pack_into("<I", data, at, random.choice(choices) % (1 << 32))
    return bytes(data)


def mutate_tokens(data, max_size, seed):
    """For text. It drops or repeats a token, or puts another of the same kind in its place."""
    random = Random(seed)
    for _ in range(random.choice((1, 1, 2, 3))):
        tokens = list(random.choice(TOKEN_KINDS).finditer(data))
        if not tokens or random.random() < 0.15:
            return atheris.Mutate(data, max_size)
        token, other = random.choice(tokens), random.choice(tokens)[0]
        choices = EXTREME_NUMBERS if token[0].isdigit() else (other, other, other, b"", token[0] + other)
        if token[0].startswith(b'"'):
            choices += (json.dumps(random.choice(EXTREME_TEXTS)).encode(),)
        data = data[: token.start()] + random.choice(choices) + data[token.end() :]
    return data[:max_size]


def mutate_json(data, max_size, seed):
    """For JSON. It drops, repeats, renames or replaces a member, and the text stays JSON."""
    random = Random(seed)
    try:
        root = [json.loads(data)]
    except (ValueError, RecursionError):
        root = None
    if root is None or random.random() < 0.05:
        return atheris.Mutate(data, max_size)
    for _ in range(random.choice((1, 1, 2, 3, 5))):
        places = list(_places(root))
        (parent, key), (other_parent, other_key) = random.choice(places), random.choice(places)
        value, change = parent[key], random.choice(("like", "like", "like", "any", "other", "drop", "repeat"))
        if change == "drop" and parent is not root:
            del parent[key]
        elif change == "repeat" and isinstance(parent, dict):
            parent[random.choice(EXTREME_TEXTS)] = deepcopy(value)
        elif change == "repeat" and parent is not root:
            parent.insert(key, deepcopy(value))
        elif change == "other":
            parent[key] = deepcopy(other_parent[other_key])
        else:
            alike = [each for each in EXTREME_VALUES if type(each) is type(value) and change == "like"]
            parent[key] = deepcopy(random.choice(alike or EXTREME_VALUES))
    return json.dumps(root[0]).encode()[:max_size]


def _places(parent):
    """Each container and key. A tensor's values count once, or they would take most of the changes."""
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list) and key != "values":
            yield from _places(parent[key])
