"""An encoder made from docs/protocol.md alone: the page's listings, and its prose put into code.

It imports nothing from signloop, and it is slow.
"""

import math
import re
import struct
import zlib
from collections import Counter, defaultdict, deque
from decimal import Decimal
from functools import cache
from pathlib import Path
from statistics import NormalDist
from types import SimpleNamespace

import msgpack
import pywt

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text("utf-8")
LISTINGS = compile(
    "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)), "page", "exec"
)
BASES = re.findall(r"\d+ (\w+)", re.search(r"The numbers are: (.*?)\.", PAGE, re.S)[1])
FAULTS = ("settling", "hysteresis", "comparator_offset", "droop", "dac_nonlinearity")
HELLO, BITS, END, WELCOME, FEEDBACK = range(5)


def pack(*items):
    body = msgpack.packb(items)
    return body + struct.pack("<I", zlib.crc32(body))


def product(first, second):
    return math.fsum(x * y for x, y in zip(first, second, strict=True))


def mix(v):
    v = (v ^ v >> 16) * 0x85EBCA6B % 2**32
    v = (v ^ v >> 13) * 0xC2B2AE35 % 2**32
    return v ^ v >> 16


def word(*keys):
    key = keys[0]
    for n in keys[1:]:
        key = mix(key ^ mix((n + 1) * 0x9E3779B9 % 2**32))
    return key


def row(kind, size, *keys):
    if kind == "sign":
        return [1.0 if word(*keys, j // 32) >> j % 32 & 1 else -1.0 for j in range(size)]
    if kind == "orthogonal":
        *keys, i = keys
        q = next(q for q in range(3, 9999, 4) if q >= size - 1 and all(q % d for d in range(2, q)))
        p, place = divmod(i, q + 1)
        k = (word(*keys, p, size + q + 1) + i) % (q + 1)
        s, squares = row("sign", size + q + 1, *keys, p), {n * n % q for n in range(q)}
        s[0] *= 1 if sum(s[:size]) % 4 else -1
        negated = [max(j, k) < q and (j + k) % q in squares for j in range(size)]
        return [s[j] * s[size + place] * (-1) ** negated[j] for j in range(size)]
    halves = (word(*keys, j // 2) >> 16 * (j % 2) & 0xFFFF for j in range(size))
    return [round(NormalDist().inv_cdf((h + 0.5) / 2**16) * 2**12) / 2**12 for h in halves]


def lengths(size):
    return [size >> level for level in reversed(range(size.bit_length())) if size >> level >= 2]


@cache
def atom(basis, size, k):
    c = [float(j == k) for j in range(size)]
    if basis == "dct":
        angle = math.pi * k / (2 * size)
        c = [math.sqrt((2 if k else 1) / size) * math.cos(angle * (2 * j + 1)) for j in range(size)]
    elif basis != "identity":
        h, g = pywt.Wavelet(basis).filter_bank[:2]
        for half in (length // 2 for length in lengths(size)):
            y = [0.0] * (2 * half)
            for m in range(half):
                for i in range(len(h)):
                    y[(2 * m + len(h) // 2 - i) % (2 * half)] += h[i] * c[m] + g[i] * c[half + m]
            c[: 2 * half] = y
    return [round(value * 2**30) / 2**30 for value in c]


def shape(basis, size):
    if basis == "identity":
        return [0, size], 0
    edges = [1, *(length for length in lengths(size) if 4 <= length < size), size]
    if basis == "dct":
        return edges, size * size.bit_length()
    return edges, pywt.Wavelet(basis).dec_len * sum(lengths(size))


def unrounded_table(flips):
    rate, normal = 2.0**-flips, NormalDist()
    for u in (k / 16 for k in range(-96, 97)):
        chance = rate + (1 - 2 * rate) * normal.cdf(u)
        slope = (1 - 2 * rate) * normal.pdf(u) / chance if u <= 3 else 0.0
        yield chance, slope, max(slope * (slope + u), 0.0)


@cache
def table(flips):
    return [[round(x * 2**14) / 2**14 for x in three] for three in unrounded_table(flips)]


def unpack_numbers(data):
    rest, numbers = int.from_bytes(data, "little"), deque()
    while rest:
        length = (rest & -rest).bit_length() - 1
        rest >>= length + 1
        if length == 6:
            rest, length = divmod(rest, 64)
        rest, low = divmod(rest, 2**length)
        numbers.append(2**length + low - 1)
    return numbers


def signed(u):
    return (u + 1) // 2 if u % 2 else -(u // 2)


def power(k):
    return math.ldexp(1.0, min(max(k, -660), 660))


def size_of(u, reference):
    return power(reference + signed(u - 1)) if u else 0.0


def read_correction(estimate, size):
    numbers = unpack_numbers(estimate[0])
    take = numbers.popleft
    flags, k = take(), signed(take())
    q = k // 2 - signed(take())
    c = SimpleNamespace(spread=power(k), basis=None, mixtures=None, retaken=0, entries=[])
    if flags & 1:
        c.basis, c.precision, c.noise = BASES[take()], size_of(take(), -k), size_of(take(), k)
        c.flips, c.usual = max(13 - take(), 2), power(signed(take()))
        c.probes, c.retaken = min(take(), 64), min(take(), 64)
    if flags & 2:
        c.mixtures, r = [], k
        for _ in shape(c.basis, size)[0][1:]:
            codes = [min(take(), 62) for _ in range(4)]
            s = [2.0 ** -(u // 2) * (math.sqrt(0.5) if u % 2 else 1) for u in codes]
            r += signed(take())
            variances = [power(r)]
            for u in take(), take(), take():
                variances.insert(0, math.ldexp(variances[0], 1 - min(u, 660)) if u else 0.0)
            c.mixtures.append(([x / (s[0] + s[1] + s[2] + s[3]) for x in s], variances))
    c.search = [power(k // 2 + signed(take())) for _ in range(2)] if flags & 4 else None
    c.checks, j = min(take(), 64) if flags & 8 else 0, -1
    level = 4 * q
    while numbers:
        j += take() + 1
        shift, variance = signed(take()) * 2.0**q, take()
        if variance:
            level = min(max(level + signed(variance - 1), -1320), 1320)
            variance = 2.0 ** (level // 2) * (math.sqrt(2) if level % 2 else 1)
        c.entries.append((j, shift, variance))
    if len(estimate) == 2:
        doubles, n = [x for (x,) in struct.iter_unpack("<d", estimate[1])], size + 2
        c.entries = list(zip(range(n), doubles[:n], doubles[n:], strict=True))
    return c


class Frame:
    """One frame's rule. `page` holds the listings' names, and their state."""

    def __init__(self, setup, keys, samples):
        self.setup, self.keys, self.samples = setup, keys, samples
        self.thresholds, self.bits = [], []
        self.features = cache(self._features)
        size, count, scale = setup["frame"], setup["bits"], setup.get("full_scale")
        self.rows = [row(setup.get("rows", "sign"), size, *keys, i) for i in range(count)]
        self.codes = 2 ** (setup.get("dac_bits", 1) - 1)
        faults = dict.fromkeys(FAULTS, 0.0) | setup.get("calibration", {})
        kept, ratio = [1.0], float((1 - Decimal(faults["droop"])) ** (Decimal(1) / (count - 1)))
        while len(kept) < count:
            kept.append(kept[-1] * ratio)
        self.page = page = SimpleNamespace(
            N=size, n=size + 2, M=count, U=scale / 4 if scale else 1.0, F=scale or math.inf,
            multiplies=setup.get("multiplies", 9200),
            full_scale=scale, step=(scale or 0) / self.codes, Q=self.convert, table=table,
            calibration=setup.get("calibration"), kept=kept, reached=defaultdict(float),
            features=self.features, shape=lambda basis: shape(basis, size), compare=self.compare,
            **faults,
        )  # fmt: skip
        exec(LISTINGS, vars(page))

    def _features(self, basis, i):
        entries, size = self.rows[i], len(self.samples)
        products = [product(entries, atom(basis, size, k)) for k in range(size)]
        return [*products, sum(entries) / math.sqrt(size), 1.0]

    def convert(self, wanted):
        if not (step := self.page.step):
            return wanted
        return min(max(math.floor(wanted / step + 0.5), -self.codes), self.codes - 1) * step

    def compare(self, i, threshold):
        self.thresholds.append(threshold)
        self.bits.append(1 if product(self.rows[i], self.samples) > threshold else -1)
        return self.bits[-1]


class Tracking(Frame):
    def begin(self, initial):
        self.page.begin(initial)

    def take_up(self, c, seen):
        self.page.take_up(c, seen, len(self.bits))

    def measure(self, start, stop):
        for i in range(start, stop):
            self.page.measure(i)


class Estimate(Frame):
    def begin(self, initial):
        self.basis, self.e, self.noise, self.probes = "identity", [0.0] * self.page.n, 0.0, 0
        self.s, self.queue = math.sqrt(self.page.U * self.page.U), []
        if initial:
            self.take_up(initial, 0)

    def take_up(self, c, seen):
        if c.basis:
            self.basis, self.noise, self.probes = c.basis, c.noise, c.probes
            self.e = [0.0] * self.page.n
        for j, shift, _ in c.entries:
            self.e[j] += shift
        self.s = math.sqrt(c.spread + self.noise)
        self.queue = [3 * self.s] * c.checks
        if c.search:
            (a, b), size = (round(math.log2(d)) for d in c.search), self.setup["block"]
            rungs = min(size, max(size // 16, 16))
            self.queue = [2.0 ** (a + (b - a) * (2 * r + 1) // (2 * rungs)) for r in range(rungs)]

    def offset(self, i, a):
        if self.queue:
            return self.page.side(i, a) * self.page.reach(self.queue.pop(0))
        k = self.page.turn(i, self.probes)
        return 0.0 if k is None else self.page.side(k, a) * self.page.reach(3 * self.s)

    def aim_run(self, start, stop):
        last = self.bits[-1] if start else 0
        for i in range(start, stop):
            a = self.features(self.basis, i)
            threshold = self.page.aim(i, self.page.dot(a, self.e) + self.offset(i, a), last)
            self.page.settle(i, threshold, last)
            last = -1 if last > 0 else 1
            yield threshold

    def apply(self, start, thresholds):
        for i, threshold in enumerate(list(thresholds), start):
            self.page.settle(i, threshold, self.bits[-1] if i else 0)
            self.compare(i, threshold)

    def measure(self, start, stop):
        first = min(max(self.setup.get("initial_bits", 0), start), stop)
        self.apply(start, [0.0] * (first - start))
        self.apply(first, self.aim_run(first, stop))


class Dither(Estimate):
    def offset(self, i, a):
        return (word(*self.keys, 0xFFFFFFFE, i) / 2**31 - 1) * self.s

    def measure(self, start, stop):
        if not start:
            self.ahead = list(self.aim_run(0, self.page.M))
        self.apply(start, self.ahead[start:stop])


class Delta(Frame):
    def begin(self, initial):
        self.level, self.step = 0.0, self.page.U

    def measure(self, start, stop):
        for i in range(start, stop):
            bit = self.compare(i, self.convert(self.level))
            if i:
                factor = 1.5 if bit == self.bits[-2] else 0.75
                self.step = min(max(self.step * factor, 1e-100), 1e100)
            self.level = self.thresholds[-1] + bit * self.step


RULES = {"tracking": Tracking, "estimate": Estimate, "dither": Dither, "delta": Delta}


class PlainEncoder:
    """`exchange` takes a packet and gives the reply, which is heard `late` blocks afterwards.

    `met` counts the kinds of event that the run has been through.
    """

    def __init__(self, exchange, setup, late=0, seed=77):
        self.exchange, self.setup, self.late, self.seed = exchange, setup, late, seed
        self.frames, self.met = [], Counter()
        self._under_way, self._initial = deque(), (0, None)
        assert (
            msgpack.unpackb(exchange(pack(HELLO, 2, 1, 5, seed, 0, setup, {}))[:-4])[0] == WELCOME
        )

    def send(self, samples):
        number, size, count = len(self.frames), self.setup["block"], self.setup["bits"]
        frame = RULES[self.setup.get("thresholds", "tracking")](
            self.setup, (self.seed, number), samples
        )
        self.frames.append(frame)
        self._count_calls(frame.page, "widen", "begin_search")
        self._acknowledged, adopted = 0, []
        for block, start in enumerate(range(0, count, size)):
            name, c = self._listen(number)
            if not block:
                name, c = self._initial
                frame.begin(c)
            elif c and (c.basis or name == block or not c.entries):
                frame.take_up(c, name * size if c.basis else start)
                kind = "restart" if c.basis else "amendment" if c.entries else "request"
                self.met.update([kind if name == block else f"late {kind}", c.basis])
                self.met.update(field for field in ("retaken", "search") if getattr(c, field))
            else:
                name = 0
            adopted.append(name)
            frame.measure(start, min(start + size, count))
            self._under_way.append(self.exchange(self._bits(number, frame, adopted, start)))

    def end(self):
        self.exchange(pack(END, 1, len(self.frames)))

    def _bits(self, number, frame, adopted, start):
        first = len(adopted) - 1 if self.setup.get("feedback") == "none" else self._acknowledged
        bits, last = frame.bits[first * self.setup["block"] :], frame.thresholds[start:]
        value = sum(2**i for i, bit in enumerate(bits) if bit > 0)
        packed = value.to_bytes((len(bits) + 7) // 8, "little")
        digest = 1 + zlib.crc32(struct.pack(f"<{len(last)}d", *last)) % 63
        if adopted[first:] in ([0], [first]):
            return pack(64 + digest, 1, number, 2 * first + bool(adopted[first]), packed)
        return pack(BITS, 1, number, first, adopted[first:], packed, digest)

    def _listen(self, number):
        newest = 0, None
        while len(self._under_way) > self.late:
            if (packet := self._under_way.popleft()) is None:
                continue
            kind, _, *fields = msgpack.unpackb(packet[:-4])
            assert kind == FEEDBACK, "the decoder cannot follow these thresholds"
            frame, blocks, name, estimate = [*fields, 0, None][:4]
            offer = estimate and (name, read_correction(estimate, self.setup["frame"]))
            if blocks * self.setup["block"] >= self.setup["bits"]:
                self._initial = offer if offer and name > self._initial[0] else self._initial
                self.met["mixtures"] += bool(offer and offer[1].mixtures)
            elif frame == number:
                self._acknowledged, newest = blocks, offer or newest
        return newest

    def _count_calls(self, page, *names):
        def counted(name, function):
            return lambda *arguments: (self.met.update([name]), function(*arguments))[1]

        for name in names:
            setattr(page, name, counted(name, getattr(page, name)))
