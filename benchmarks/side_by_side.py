#!/usr/bin/env python3
"""Sets gpuferry against nvbandwidth, bandwidthTest and CUDA's own copies on a real GPU.

Each round runs both sides back to back, in alternating order, and gives one ratio. The median over
the rounds is what counts.
"""

import argparse
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import TypeVar

from peers import DUPLEX, KERNEL_DUPLEX, ONE_WAY, bandwidth_test_rows, nvbandwidth
from programs import BUILD, Daemon, Json, Programs, finding, rate, timed
from scoreboard import Scoreboard

A = TypeVar("A")
B = TypeVar("B")
SIX = ONE_WAY | DUPLEX
MIB = 1 << 20
# This also runs the duplex kernel, so it does more than the six tests that it is timed against.
LINK = "run transfer --memory pinned --direction h2d,d2h,duplex --engine copy,kernel".split()
LINK_64 = [*LINK, "--sizes=64MiB", "--case-time=25ms"]


def short(test: str) -> str:
    fields = SIX[test]
    return f"{fields['engine']} {fields['direction']}{' duplex' if fields['duplex'] else ''}"


def warm_seconds(daemon: Daemon) -> float:
    daemon.client.run(*LINK_64)
    return float(daemon.client.run(*LINK_64)["seconds"])


class Rounds:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.programs = Programs(options.bin)
        self.local = self.programs.local
        self.board = Scoreboard(options.save)
        self.round = 0
        # nvbandwidth's copy-engine duplex figures of this round, summed.
        self.engine_duplex: float | None = None

    def pair(self, theirs: Callable[[], A], ours: Callable[[], B]) -> tuple[A, B]:
        if self.round % 2 == 0:
            return theirs(), ours()
        second = ours()
        return theirs(), second

    def agreement(self, size: str, theirs: dict[str, float], ours: Json) -> None:
        for test, fields in SIX.items():
            own = rate(ours, **fields)
            self.board.add(f"{size} {short(test)}: nvbandwidth GB/s", theirs[test])
            self.board.add(f"{size} {short(test)}: gpuferry GB/s", own)
            allowed = 0.10 if test in DUPLEX else 0.03
            name = f"{size} {short(test)}: ratio"
            self.board.add(name, own / theirs[test], 1 - allowed, 1 + allowed)

    def link(self, daemon: Daemon) -> None:
        peer = self.options.nvbandwidth
        (slow, large), ours_large = self.pair(
            lambda: nvbandwidth(peer, list(SIX)), lambda: daemon.client.run(*LINK, "--sizes=512MiB")
        )
        (quick, small), ours = self.pair(
            lambda: nvbandwidth(peer, list(SIX), "-b", "64"), lambda: self.local.run(*LINK_64)
        )
        warm = warm_seconds(daemon)
        self.board.add("nvbandwidth at its defaults, s", slow)
        self.board.add("nvbandwidth -b 64, s", quick)
        self.board.add("gpuferry --local, s", ours["seconds"])
        self.board.add("gpuferry with a warm worker, s", warm)
        self.board.add("times sooner than the defaults", slow / ours["seconds"], 14)
        self.board.add("times sooner than -b 64", quick / ours["seconds"], 1)
        self.board.add("times sooner than the defaults, warm", slow / warm, 30)
        self.agreement("512 MiB", large, ours_large)
        self.agreement("64 MiB", small, ours)
        self.engine_duplex = sum(large[test] for test in DUPLEX)

    def duplex(self, daemon: Daemon) -> None:
        def theirs() -> list[float]:
            # Within its loop, each of nvbandwidth's threads copies the same 16 bytes again.
            loops = [["-b", "64"], ["-b", "256", "--loopCount", "1"]]
            peer = self.options.nvbandwidth
            return [nvbandwidth(peer, [KERNEL_DUPLEX], *o)[1][KERNEL_DUPLEX] for o in loops]

        def ours() -> tuple[Json, Json]:
            kernel = (
                "run transfer --memory pinned --direction duplex --engine kernel --sizes 256MiB"
            )
            tune = "run overlap --workload synthetic --sizes 32MiB --jobs 16 --tune-time 600ms"
            strategies = "--strategy=mapped,streams,lanes"
            return daemon.client.run(*kernel.split()), daemon.client.run(*tune.split(), strategies)

        (looped, once), (kernel, tuning) = self.pair(theirs, ours)
        own = rate(kernel, direction="h2d")
        self.board.add("duplex kernel: nvbandwidth GB/s each way", looped)
        self.board.add("duplex kernel: nvbandwidth --loopCount 1 GB/s", once)
        self.board.add("duplex kernel: gpuferry GB/s", own)
        self.board.add("duplex kernel: ratio", own / looped)
        self.board.add("duplex kernel: ratio to --loopCount 1", own / once, 0.97)
        tuned = finding(tuning, "tuned")["values"]
        moved = 1024 * MIB / tuned["seconds"] / 1e9
        self.board.add("tuned: GB/s in sum", moved)
        self.board.add("tuned: against 16 streams", tuned["plain_seconds"] / tuned["seconds"], 1)
        if self.engine_duplex is not None:
            limit = max(2 * looped, self.engine_duplex)
            self.board.add("tuned: share of the limit", moved / limit, 0.8)

    def shmoo(self, _: Daemon) -> None:
        flags = ["--mode=shmoo", "--htod", "--dtoh"]
        (theirs, their_text), (ours, our_text) = self.pair(
            lambda: timed(self.options.bandwidth_test, *flags),
            lambda: timed(self.programs.folder / "bandwidthTest", *flags),
        )
        self.board.add("shmoo: bandwidthTest, s", theirs)
        self.board.add("shmoo: gpuferry, s", ours)
        self.board.add("shmoo: times sooner", theirs / ours, 4)
        rows = list(
            zip(bandwidth_test_rows(their_text), bandwidth_test_rows(our_text), strict=True)
        )
        for way, half in (("h2d", rows[: len(rows) // 2]), ("d2h", rows[len(rows) // 2 :])):
            ratio = median(own / peer for (size, peer), (_, own) in half if size >= 32_000_000)
            self.board.add(f"shmoo: ratio from 32 MB, {way}", ratio, 0.97, 1.03)
        quick = self.pair(
            lambda: bandwidth_test_rows(timed(self.options.bandwidth_test)[1]),
            lambda: bandwidth_test_rows(timed(self.programs.folder / "bandwidthTest")[1]),
        )
        for way, peer, own in zip(("h2d", "d2h"), *quick, strict=False):
            self.board.add(f"bandwidthTest's default mode, {way}", own[1] / peer[1], 0.97, 1.03)

    def staged(self, daemon: Daemon) -> None:
        both = "run transfer --engine copy,staged --case-time 0 --min-samples".split()
        large = daemon.client.run(*both, "5", "--sizes=512MiB")
        sweep = daemon.client.run(*both, "9", "--sizes=1KiB..32MiB", "--memory=pageable")
        for way, times, share in (("h2d", 4, 0.7), ("d2h", 2.5, 0.6)):
            own = rate(large, direction=way, memory="pageable", engine="staged")
            plain = rate(large, direction=way, memory="pageable", engine="copy")
            pinned = rate(large, direction=way, memory="pinned", engine="copy")
            self.board.add(f"staged {way}: GB/s", own)
            self.board.add(f"staged {way}: times cudaMemcpy", own / plain)
            self.board.add(f"staged {way}: share of pinned", own / pinned)
            nearer = max(own / plain / times, own / pinned / share)
            self.board.add(f"staged {way}: against {times}x or {share:.0%}", nearer, 1)
            for size in sorted({int(m["bytes"]) for m in sweep["measurements"]}):
                own, plain = (
                    rate(sweep, direction=way, bytes=size, engine=e) for e in ("staged", "copy")
                )
                self.board.add(
                    f"staged {way}: against cudaMemcpy at {size >> 10} KiB", own / plain, 1 / 1.1
                )

    def watched(self, daemon: Daemon) -> None:
        client = daemon.client
        spec = "run transfer --memory pinned --direction h2d --sizes 64MiB..65MiB:24 --case-time 0"

        def typical(run: Json) -> float:
            return float(median(m["bytes_per_second"] for m in run["measurements"]))

        def under_load() -> float:
            # A long run holds the queue until every watcher has the first event of the real one.
            blocker = client.text(*spec.split(), "--min-samples=1000", "--detach").strip()
            run = client.text(*spec.split(), "--detach").strip()
            watch = [*client.command, "runs", "watch", run, "--format=jsonl"]
            watchers = [
                subprocess.Popen(watch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
                for _ in range(100)
            ]
            for watcher in watchers:
                assert watcher.stdout is not None
                watcher.stdout.readline()
            done = threading.Event()

            def scrape() -> None:
                while not done.wait(0.1):
                    daemon.scrape()

            scraper = threading.Thread(target=scrape)
            scraper.start()
            client.text("runs", "cancel", blocker)
            for watcher in watchers:
                watcher.communicate()
            done.set()
            scraper.join()
            return typical(client.run("runs", "show", run))

        quiet, loaded = self.pair(lambda: typical(client.run(*spec.split())), under_load)
        self.board.add("100 watchers and scrapes: against none", loaded / quiet, 0.97, 1.03)
        self.board.add(
            "no watchers: against none again", typical(client.run(*spec.split())) / quiet
        )


PARTS = ["link", "duplex", "shmoo", "staged", "watched"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvbandwidth", type=Path, required=True)
    parser.add_argument("--bandwidth-test", type=Path, help="needed for the shmoo part")
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--save", type=Path, help="keep every round's figures in this JSON file")
    rounds = Rounds(parser.parse_args())
    with rounds.programs.daemon("--keep-warm=1m") as daemon:
        daemon.client.run("check")
        print(daemon.client.text("devices"))
        for number in range(rounds.options.rounds):
            rounds.round = number
            for part in rounds.options.only:
                getattr(rounds, part)(daemon)
    return rounds.board.report()


if __name__ == "__main__":
    sys.exit(main())
