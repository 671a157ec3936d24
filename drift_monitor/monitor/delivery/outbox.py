"""Delivering the ledger's alerts to one target: in order, at least once, on a thread of its own.

Receipts are write-once params on the ledger run that holds the alert. A worker takes a short
lease before it sends, so a second worker repeats a message only if the first died or failed.
"""

from __future__ import annotations

import atexit
import hashlib
import logging
import secrets
import threading
import time
from itertools import count

from drift_monitor.errors import StoreError
from drift_monitor.monitor.delivery.targets import Target
from drift_monitor.storage.dashboard import CHARTS_PAGE, REPORT_PAGE, run_url
from drift_monitor.storage.ledger.commits import PAGE, Ledger
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.state import State

log = logging.getLogger("drift_monitor")

#: Longer than Apprise's usual timeouts of 4 s to connect and 4 s to read.
LEASE_SECONDS = 10.0
POLL_SECONDS = 0.1
#: How long a write waits for its alerts, unless the target was slower than that last time.
PROMPT_SECONDS = 1.0
#: How long a target that has refused is left alone, unless the monitor is flushed.
REST_SECONDS = 30.0
#: How long an exiting process waits. What is left stays owed.
EXIT_SECONDS = 30.0
THREAD_NAME = "drift-monitor alerts"


@atexit.register
def _finish_sending() -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))


class Outbox:
    """Carries alerts to ``target``. Links start with ``base_url`` if there is one."""

    def __init__(self, target: Target, base_url: str | None) -> None:
        self._target = target
        self._base_url = base_url
        self._identities: dict[str, str] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._slow = False
        self._rest_until = 0.0
        self._refused: str | None = None
        self._ledger: Ledger | None = None
        #: The next alert to deliver, and the commit of each that is owed.
        self._next = 0
        self._owed: dict[int, int] = {}

    @property
    def owed(self) -> int:
        return len(self._owed)

    def identity(self, ledger: Ledger) -> str:
        """Name the target in the store. The hash is salted and slow, as URLs hold passwords."""
        salt = ledger.home.first_run
        if salt not in self._identities:
            url = self._target.url.encode()
            hashed = hashlib.scrypt(url, salt=salt.encode(), n=2**12, r=8, p=1, dklen=8)
            self._identities[salt] = hashed.hex()
        return self._identities[salt]

    def wake(self) -> None:
        """Let the next `dispatch` try a target that has just refused."""
        self._rest_until = 0.0

    def dispatch(self, state: State) -> None:
        """Start sending whatever the target is owed."""
        ledger, me = state.ledger, self.identity(state.ledger)
        hint = ledger.home.hints.get(f"drift_monitor.delivered.{me}", "")
        with self._lock:
            if ledger is not self._ledger:  # After a restore, numbers are given out again.
                self._ledger, self._next = ledger, 0
            first = state.facts.targets.get(me, state.facts.standing.alerts)
            reached = max(self._next, first, int(hint) if hint.isdecimal() else 0)
            self._next = min(reached, state.facts.standing.alerts)
            numbers = range(self._next, state.facts.standing.alerts)
            commits = state.index.find_all([key("alert", number) for number in numbers])
            self._owed = dict(zip(numbers, commits.tolist(), strict=True))
            if self._owed and self._thread is None and time.monotonic() >= self._rest_until:
                self._thread = threading.Thread(
                    target=self._work, args=(ledger, me), name=THREAD_NAME, daemon=True
                )
                self._thread.start()

    def wait(self, deadline: float | None) -> None:
        """Wait until sending stops. With a ``deadline`` (monotonic), only for a prompt target."""
        thread = self._thread
        if thread is not None and deadline is None:
            thread.join()
        elif thread is not None and deadline is not None and not self._slow:
            thread.join(max(0, deadline - time.monotonic()))
            self._slow = thread.is_alive()

    def _work(self, ledger: Ledger, me: str) -> None:
        try:
            while True:
                with self._lock:
                    number, seq = self._next, self._owed.get(self._next)
                    if seq is None:
                        self._thread = None
                        return
                started = time.monotonic()
                delivered = self._deliver(ledger, me, number, seq)
                self._slow = time.monotonic() - started > PROMPT_SECONDS
                if not delivered:
                    self._rest_until = time.monotonic() + REST_SECONDS
                    return
                with self._lock:
                    self._next = number + 1
                    self._owed.pop(number, None)
                ledger.home.leave_hint(f"drift_monitor.delivered.{me}", str(number + 1))
        except StoreError as error:
            log.warning("%s: alerts will be sent later. %s", ledger.home.name, error)
        finally:
            with self._lock:
                if self._thread is threading.current_thread():
                    self._thread = None

    def _deliver(self, ledger: Ledger, me: str, number: int, seq: int) -> bool:
        home, run_id = ledger.home, ledger.runs[seq // PAGE]
        receipt = f"alert.{number}.{me}"
        alert = next(alert for alert in ledger.read(seq).alerts if alert.number == number)
        if not _lease(ledger, run_id, receipt):
            return True
        footer = (
            f"\nCharts: {run_url(home, CHARTS_PAGE, self._base_url)}\n"
            f"Report: {run_url(home, REPORT_PAGE, self._base_url)}\nAlert id: {alert.id}"
        )
        incident = f"{home.dashboard.run_id}/{alert.topic}"
        sent = self._target.send(alert.title, alert.body, alert.status, footer, incident)
        home.store.claim(run_id, f"{receipt}.{'sent' if sent else 'failed'}", "yes")
        if not sent and self._refused != alert.id:
            self._refused = alert.id
            message = "%s: %s did not take alert %s. It will be sent again."
            log.warning(message, home.name, self._target.label, alert.id)
        return sent


def _lease(ledger: Ledger, run_id: str, receipt: str) -> bool:
    """Wait for our turn to send. Return False if another worker has sent it meanwhile."""
    store, mine = ledger.home.store, secrets.token_hex(8)
    for attempt in count():
        # Each lease is timed by this worker's clock too, so a skewed one cannot hold it up.
        give_up = time.monotonic() + LEASE_SECONDS
        while True:
            params = store.live_run(run_id).data.params
            if f"{receipt}.sent" in params:
                return False
            if f"{receipt}.failed" in params:
                return True  # No more leases: a dead target would collect one every tick.
            name, lease = f"{receipt}.lease{attempt}", f"{time.time() + LEASE_SECONDS} {mine}"
            holder = params.get(name) or store.claim(run_id, name, lease)
            if holder == lease:
                return True
            if time.time() > float(holder.split()[0]) or time.monotonic() > give_up:
                break
            time.sleep(POLL_SECONDS)
    raise AssertionError("unreachable")
