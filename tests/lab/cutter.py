"""Interrupting work on a host at seeded places."""

import itertools
import random
from concurrent.futures import wait

from .journal import settle
from .relay import Hold, Relay
from .waiting import in_background, wait_until


class Cutter:
    """Does some work again and again, and interrupts it at seeded places after the login."""

    def __init__(self, site):
        self.site, self.relay = site, Relay(site.lab, site.machine)
        self.access = site.access | {
            "connection": site.connection(user="app", host=self.relay.address)
        }
        self.rng = random.Random(site.seed)

    def faults(self, work, count):
        """Each is a way to interrupt, a direction and a number of bytes."""
        self.site.next_operation()
        carried = self.relay.count_next()
        work()
        totals = list(carried)
        ways = ["cut", "kill", "kill and deliver late"]
        self.rng.shuffle(ways)
        for step, way in zip(range(count), itertools.cycle(ways), strict=False):
            downstream = self.rng.random() < 0.4
            first = min(3000, totals[downstream] - 500)
            share = (step + self.rng.random()) / count
            yield way, downstream, round(first + (totals[downstream] - first) * share)

    def interrupt(self, work, fault, again=None):
        """Returns the result of `work`, or else of `again(error)` in a later operation."""
        way, downstream, limit = fault
        hold = Hold()
        self.site.next_operation()
        self.relay.cut_next_after(limit, downstream=downstream, hold=hold)
        working = in_background(work)
        wait_until(lambda: hold.reached.is_set() or working.done(), "the place of the fault")
        if way == "cut":
            hold.end(deliver=False)
        # The place may lie behind the result. A kill would then race the reply against its receipt,
        # which travel on two connections, so only work that the hold has stopped is killed.
        elif wait([working], timeout=0.5).not_done:
            self.site.plugin.kill()
        error = working.exception()
        # A network that is not cut delivers what a process has sent before its death.
        if not error:
            hold.end(deliver=True)
        self.site.next_operation()
        result = (again(error) if again else work()) if error else working.result()
        self.site.plugin.close()
        hold.end(deliver=way == "kill and deliver late")
        settle(self.site.machine)
        return result, error
