"""From packets to frames, and to the feedback that steers the encoder.

    serving/    sockets, processes and outputs, around one `Receiver` for each peer
    receiver    a peer's sessions: what is accepted, and what is refused
    machine     one stream's frames: it replays the encoder's rule, and feeds an `Algorithm`
    corrections which part of that algorithm's estimate is worth its bytes
    lateness    how late the replies reach the encoder

An `Algorithm` (algorithm.py) is chosen by name in catalogue.py:

    gamp/       the default, which learns the stream's prior and faults
    priors/     priors that the host's user supplies to it
    ep/         expectation propagation, for any rows; offline.py is `signloop.decode`
    classic/    decoders from the literature. batch.py runs these, ep, and a user's, on a stream

record/ keeps a stream's bits for replay, and theory/ predicts the SNR without any.

Invariants:

- Nothing here sees the signal: all that it knows of a stream came in messages.
- Below serving/ and record/ there is no socket and no clock, so a run repeats bit for bit in one
  process or two.
- A peer chooses among built-in names. It never names code or a file.
- Inference reads the thresholds that were really applied, in the comparator's units.
"""
