"""One channel on the wall clock: its buffer, its encoder, its modelled link and its connection."""

import heapq
import itertools
import logging
import statistics

import zmq

from signloop.base.errors import PeerError
from signloop.base.units import NS_PER_S
from signloop.channel import transport, wire
from signloop.channel.connection import Connection
from signloop.channel.links.flight import Flight
from signloop.channel.links.link import Link
from signloop.channel.messages import Feedback, Refusal
from signloop.channel.transport import Answer
from signloop.encoder import framing
from signloop.live.input_buffer import InputBuffer
from signloop.live.pending import PendingFrames

logger = logging.getLogger(__name__)

_PING_NS = NS_PER_S


class ChannelSender:
    """Times are `time.monotonic_ns`. No call waits for anything."""

    def __init__(
        self, pending: PendingFrames, buffer: InputBuffer, connection: Connection, mode: bytes
    ) -> None:
        self._monitor = monitor = pending.monitor
        self._sensor = monitor.sensor
        self.buffer = buffer
        self.pending = pending
        self.connection = connection
        self.met = False  # whether a decoder has ever welcomed the stream
        self.answered = False  # whether one has ever said anything
        self.progress_ns = 0  # when the decoder last replied, or nothing was asked of it
        self._encoder = monitor.encoder()
        self._mode = mode
        self._stagger_ns = 0
        self._flights: list[tuple[int, int, Link, bytes]] = []
        self._order = itertools.count()
        self._origin_ns = self._ping_due_ns = 0
        self._parting = self._parted = False

    @property
    def done(self) -> bool:
        """With every frame acknowledged, a decoder that has gone need not hear the End."""
        ended = self._parted if self._encoder.one_way else self._encoder.done
        return ended or (self._all_acknowledged and not self.connection.up)

    @property
    def _all_acknowledged(self) -> bool:
        return self.met and self._all_sent and self._encoder.idle

    @property
    def _all_sent(self) -> bool:
        """With no feedback, the End must also wait for the bits on the modelled link."""
        under_way = self._encoder.one_way and (self._flights or not self._encoder.idle)
        return self.buffer.ended and not self.buffer.frames and not under_way

    def stagger(self, place: int, count: int) -> None:
        """Start each frame a slot after the channel before, or less if there are many.

        A frame's first block costs the decoder most, so channels in phase would miss its deadline.
        """
        steps = max(count, self._sensor.setup.blocks)
        self._stagger_ns = place * self._sensor.pacing.frame_ns // steps

    def advance(self, now: int) -> int | None:
        """Do what is due. Returns when there will be more to do, unless something arrives first."""
        encoder, buffer, flights = self._encoder, self.buffer, self._flights
        buffer_due = buffer.take(now)
        if not self.met:
            return buffer_due
        if encoder.idle:
            self.progress_ns = now
        self._land(now)
        if self._can_offer():
            self._offer(now)
        if self._all_sent:
            encoder.close()
        self._parting = self._all_acknowledged
        for packet in encoder.poll(now):
            self._launch(self._sensor.uplink, packet, now + self._sensor.pacing.compare_ns)
        self._land(now)
        if self._can_offer() or self._all_acknowledged != self._parting:
            return now
        times = (buffer_due, encoder.deadline, flights[0][0] if flights else None)
        return min((time for time in times if time is not None), default=None)

    def hear(self, now: int) -> None:
        """Take a message from the socket."""
        if not (message := self.connection.socket.recv(zmq.DONTWAIT)):
            return
        self.answered = True
        reply, _, frames = Answer.unpack(message)
        for frame in frames:
            self.pending.receive(frame, now)
        if reply is None:
            return
        self.progress_ns = now
        if self.met and self._encoder.one_way:  # only the parting is heard, outside the link
            self._parted |= self._encoder.done and not isinstance(wire.unpack(reply), Feedback)
            if isinstance(wire.unpack(reply), Refusal):
                self._encoder.receive(reply, now)
        elif self.met:
            self._launch(self._sensor.downlink, reply, now)
        else:
            self._encoder.receive(reply, now)
            self.met, self._origin_ns = self._encoder.established, now

    def mind_connection(self, now: int) -> None:
        connection, was_up = self.connection, self.connection.up
        try:
            connection.check()
        except PeerError:
            if not self._all_acknowledged:
                raise
        self._monitor.events["reconnections"] += self.met and connection.up and not was_up
        if connection.up and (now >= self._ping_due_ns or not was_up):
            # It keeps the stream open while the sensor is quiet.
            self._ping_due_ns = now + _PING_NS
            trips = self._encoder.round_trips
            seconds = statistics.median(trips) / NS_PER_S if trips else None
            connection.offer([transport.PING, transport.write_round_trip(seconds)])
            if not self.met:  # as in a simulation, the ends meet outside the modelled link
                self._send(self._encoder.hello())
            elif self._encoder.done:
                self._send(self._encoder.end())

    def _can_offer(self) -> bool:
        encoder, frames = self._encoder, self.buffer.frames
        if not frames or not encoder.has_room:
            return False
        return frames[0].number == encoder.next_frame or encoder.idle

    def _offer(self, now: int) -> None:
        held, sensor = self.buffer.frames.popleft(), self._sensor
        number, ready_ns, chunk = held
        if number > self._encoder.next_frame:
            logger.warning(
                "The buffer of %r was full: frames %d to %d are a gap.",
                *(self._sensor.channel.name[:80], self._encoder.next_frame, number - 1),
            )
            self._encoder.skip_to(number, now)
        self.pending.expect(held)
        start_ns = ready_ns + self._stagger_ns
        frame = framing.hold(sensor.front_end, number, start_ns, chunk.samples, sensor.setup.frame)
        self._encoder.offer(frame, now)

    def _launch(self, link: Link, packet: bytes, now: int) -> None:
        sent_ns = now - self._origin_ns
        arrivals = link.send(packet, sent_ns)
        if on_flight := self._monitor.on_flight:
            times = tuple(time for time, _ in arrivals)
            on_flight(Flight(link is self._sensor.uplink, packet, sent_ns, times))
        if self._parting:  # it is outside the link too, or it might never end
            arrivals = [(sent_ns, packet)]
        for time, copy in arrivals:
            heapq.heappush(self._flights, (time + self._origin_ns, next(self._order), link, copy))

    def _land(self, now: int) -> None:
        while self._flights and self._flights[0][0] <= now:
            _, _, link, packet = heapq.heappop(self._flights)
            if link is self._sensor.uplink:
                self._send(packet)
            else:
                self._encoder.receive(packet, now)

    def _send(self, packet: bytes) -> None:
        """What cannot leave now is lost, and the encoder sends it again."""
        if self.connection.up:
            self.connection.offer([self._mode, transport.within_limit(packet)])
