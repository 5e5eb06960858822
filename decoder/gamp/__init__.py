"""The default decoder, `gamp`. It is told nothing, and learns the prior, the scale and the faults.

docs/algorithms.md explains it. In short:

- A `Model` is a prior with what it has learned. For each frame it can enter a `Hypothesis`, which
  is a posterior. The models are those of `sparse` and `memory`, listed in `decoder.default_models`.
- In a frame's `Contest`, every hypothesis foretells each bit before it takes it in. The best
  forecaster leads, and is the estimate. `Standings` says which models are entered.
- `Doubt` is the hypothesis that they are all wrong. If probes prove it, the others are widened, and
  untrained ones join. Until then its distance counts in the predicted error.
- `memory.refine` gives a finished dense frame a second opinion, and `size` holds back one that lay
  beyond its thresholds.
- `noise` and `flips` learn the comparator's faults.
- `StreamModel` holds what all models share, and `Teacher` the encoder's simple prior.

Invariants:

- Only the bits, the thresholds and the encoder's own belief are read, never the signal.
- A hypothesis that joins late is scored on all the frame's bits.
- Memory is bounded, and a stream's output depends on nothing but its messages.

Tuned numbers are in `constants`.
"""
