"""Calls functions on other threads."""

import atexit
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def _affordable(wanted: int) -> int:
    """How many hosts can be called at once, as under `ulimit -u` or `ulimit -v`.

    gRPC aborts if it cannot start a thread, so this finds out by starting as many first.
    """
    for_each_host, for_the_rest = 7, 64
    counted = threading.Event()
    threads: list[threading.Thread] = []
    try:
        with suppress(RuntimeError):
            while wanted > 1 and len(threads) < for_each_host * wanted + for_the_rest:
                thread = threading.Thread(target=counted.wait, daemon=True)
                thread.start()
                threads.append(thread)
    finally:
        counted.set()
    for thread in threads:
        thread.join()
    return max(1, (len(threads) - for_the_rest) // for_each_host)


def _take(outcomes: queue.SimpleQueue[_Result | BaseException]) -> _Result:
    while True:
        try:
            # On Windows, a wait without a timeout does not notice Ctrl-C.
            outcome = outcomes.get(timeout=0.2)
        except queue.Empty:
            continue
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def on_own_thread(
    produce: Callable[[], Iterable[_Result]], interrupt: Callable[[], None]
) -> Generator[_Result, None, None]:
    """The items of `produce`, made out of Ctrl-C's reach. `interrupt` is as for `as_finished`.

    A KeyboardInterrupt inside gRPC's code can leave one of its locks held, which hangs the program.
    """
    outcomes: queue.SimpleQueue[list[_Result] | BaseException] = queue.SimpleQueue()

    def work() -> None:
        try:
            for item in produce():
                outcomes.put([item])
            outcomes.put([])
        except BaseException as error:
            outcomes.put(error)

    try:
        threading.Thread(target=work, daemon=True).start()
        while items := _take(outcomes):
            yield from items
    finally:
        interrupt()


def as_finished(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    parallel: int,
    interrupt: Callable[[], None],
) -> Generator[_Result, None, None]:
    """`interrupt` makes the calls under way return, once the results are no longer wanted.

    A ThreadPoolExecutor would hold up the interpreter's exit, before anything could interrupt it.
    """
    waiting = deque(items)
    left = len(waiting)
    finished: queue.SimpleQueue[tuple[_Result] | BaseException] = queue.SimpleQueue()

    def work() -> None:
        with suppress(IndexError):
            while True:
                item = waiting.popleft()
                try:
                    finished.put((function(item),))
                except BaseException as error:
                    finished.put(error)

    def stop() -> None:
        waiting.clear()
        interrupt()
        for thread in threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join()

    count = _affordable(min(parallel, left))
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    atexit.register(stop)
    try:
        for thread in threads:
            thread.start()
        while left:
            outcome = _take(finished)
            left -= 1
            yield outcome[0]
    finally:
        atexit.unregister(stop)
        stop()
