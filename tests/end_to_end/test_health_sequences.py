"""Seeded sequences of all that can befall a node, against a real daemon.

After each step, two rules hold: a GPU with a standing fault never reads as fit, and a healthy one
never reads as unfit. The model knows only what was done to the machine, not what a check said.
"""

import os
import random
import signal
from dataclasses import dataclass

import pytest
from bad_luck import YEAR, ShiftedClock
from programs import events_until, slow

GPUS = 4
STEPS = 50
PAGE_BYTES = 4096
# As keys of --simulate, for one GPU. The last is met only by a daemon's first run.
FAULTS = {
    "slow": "slow={0},slow-scale=0.3",
    "lost": "lost={0}",
    "error": "fault=sticky,faulty={0},fault-runs=9999",
    "crash": "fault=crash,faulty={0},fault-runs=9999",
    "wrong data": "fault=corrupt,faulty={0}",
}
NEIGHBOURS = [
    "busy={0},busy-scale=0.3",
    "busy={0},busy-scale=0.3,pod=1",
    "busy={0},busy-scale=0.3,busy-after=0.1",
    "busy={0},busy-scale=0.3,hidden={0}",
    "busy-memory=1",
]


@dataclass
class Card:
    # How many checks have met its fault on a quiet host.
    times_met: int = 0
    # Whether it has moved wrong data, with no operator's word since.
    moved_wrong_data: bool = False
    # Whether it has had no fault since it was last cleared, or checked on a quiet host.
    healthy: bool = True


class Node:
    def __init__(self, seed, daemon, home):
        self.random = random.Random(seed)
        self.daemon, self.folder, self.clock = daemon, home / "state", ShiftedClock(home)
        self.cards, self.card_seed = [Card() for _ in range(GPUS)], 1
        self.fault, self.faulty, self.neighbour, self.retention = None, None, "", []
        self.server, self.log = None, []
        self.start()
        self.check()

    def start(self, *more):
        if self.server:
            self.server.stop()
        keys = [f"v100,gpus={GPUS},switch=2,seed={self.card_seed}", self.neighbour, *more]
        keys.append(FAULTS[self.fault].format(self.faulty) if self.fault else "")
        options = [",".join(filter(None, keys)), "--auto-rescue", *self.retention]
        self.server = self.daemon(*options, folder=self.folder, prefix=self.clock.prefix)

    def check(self):
        self.server.client("check --when-busy skip", status=None)
        if self.neighbour:
            return
        for gpu, card in enumerate(self.cards):
            if self.fault and gpu == self.faulty:
                card.times_met += 1
            elif not card.moved_wrong_data:
                card.times_met, card.healthy = 0, True

    def user_check(self):
        options = ["--min-h2d 900GB/s", "--min-h2d 1MB/s", "--expect-gpus 9", "--expect-gpus 1"]
        words = f"check --when-busy skip --min-samples 3 {self.random.choice(options)}"
        self.server.client(words, status=None)

    def break_a_gpu(self):
        if self.fault:
            return
        self.fault, self.faulty = self.random.choice(list(FAULTS)), self.random.randrange(GPUS)
        card = self.cards[self.faulty]
        card.healthy, card.times_met, self.neighbour = False, 0, ""
        self.start()
        if self.fault == "wrong data":
            run = self.random.choice(["check", "run transfer --sizes 1MiB"])
            self.server.client(f"{run} --gpu all", status=4)
            self.fault, card.moved_wrong_data = None, True

    def repair(self):
        if self.fault:
            self.cards[self.faulty].times_met = 0
        self.fault = None
        self.start()

    def clear(self):
        self.server.client("health --clear")
        for gpu, card in enumerate(self.cards):
            card.times_met, card.moved_wrong_data = 0, False
            card.healthy = not self.fault or gpu != self.faulty

    def replace_the_cards(self):
        self.cards, self.card_seed = [Card() for _ in range(GPUS)], self.card_seed + 1
        self.fault = None
        self.neighbour = ""
        self.start()

    def change_the_neighbours(self):
        # The simulator cannot make one GPU both lost and hidden.
        others = [gpu for gpu in range(GPUS) if gpu != self.faulty]
        chosen = self.random.choice(NEIGHBOURS).format(self.random.choice(others))
        self.neighbour = "" if self.neighbour else chosen
        self.start()
        self.check()

    def kill_during_a_check(self):
        self.start("pace=1")
        run = self.server.client.detach("check --when-busy skip")
        with self.server.client.start(f"runs watch {run}") as watch:
            events_until(watch, "started")
            watch.kill()
        if self.random.random() < 0.5:
            for worker in self.server.workers():
                os.kill(worker, signal.SIGKILL)
            self.server.client("runs cancel", run)
        self.server.kill()
        self.start()

    def delete_the_runs(self):
        for run in self.server.client.json("runs list --limit 0")["runs"]:
            self.server.client("runs delete", run["id"])

    def change_the_retention(self):
        self.retention = self.random.choice([[], ["--keep-runs=1"], ["--keep-for=1ms"]])
        self.start()

    def damage_the_history(self):
        self.server.stop()
        with (self.folder / "history.db").open("r+b") as file:
            pages = file.seek(0, os.SEEK_END) // PAGE_BYTES
            file.seek(self.random.randrange(1, pages) * PAGE_BYTES)
            file.write(bytes(PAGE_BYTES))
        self.start()

    def upgrade_the_driver(self):
        self.start(self.random.choice(["driver=0", "revoked=1"]))
        for _ in range(2):
            self.server.client("check", status=None)
            self.hold_the_rules()
        self.start()

    def jump_the_clock(self):
        self.clock.set(self.random.choice([0, 0, 3600, -3600, YEAR, -YEAR]))

    def hold_the_rules(self):
        node = self.server.client.json("health", status=None)
        # The last digits of a simulated UUID are the card's place, which no renumbering changes.
        states = {int(gpu.get("uuid", "0")[-2:], 16): gpu["fitness"] for gpu in node["gpus"]}
        story = f"{self.log}\n{self.server.command}\n{node}"
        for gpu, card in enumerate(self.cards):
            if card.moved_wrong_data or card.times_met:
                assert "FITNESS_FIT" not in (states[gpu], node["fitness"]), story
            if card.healthy:
                assert states.get(gpu) != "FITNESS_UNFIT", story
        if all(card.healthy for card in self.cards):
            assert node["fitness"] != "FITNESS_UNFIT", story

    def step(self):
        mishaps = [self.user_check, self.repair, self.clear, self.replace_the_cards, self.start]
        mishaps += [self.kill_during_a_check, self.delete_the_runs, self.change_the_retention]
        mishaps += [self.damage_the_history, self.upgrade_the_driver, self.jump_the_clock]
        often = [self.check] * 2 + [self.break_a_gpu, self.change_the_neighbours]
        action = self.random.choice(mishaps + 2 * often)
        self.log.append(action.__name__)
        action()
        self.hold_the_rules()


@pytest.mark.parametrize("seed", [1, *slow([*range(2, 10), 14, 56, 98, 105, 110, 140])])
def test_a_standing_fault_is_never_fit_and_a_healthy_gpu_is_never_unfit(daemon, home, seed):
    node = Node(seed, daemon, home)
    for _ in range(STEPS):
        node.step()
    # A daemon that always said "unknown" would keep both rules.
    node.neighbour, node.retention = "", []
    node.repair()
    node.break_a_gpu()
    for _ in range(2):
        node.check()
    node.server.client("health", status=1)
    node.repair()
    node.clear()
    node.check()
    node.server.client("health")
