"""Makes up traces of programs whose every cost is known, in each profiler's format."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

RECORDED = Path(__file__).parent / "traces"
CALL = 5


@dataclass
class Work:
    kind: str
    name: str
    start: float
    end: float
    stream: int
    number: int
    size: int = 0
    pageable: bool = False
    # In Nsight's export: why managed memory moved, and how many copies of a batch this is.
    migration: int | None = None
    copies: int = 1


class Program:
    """Times are in microseconds. The copies' rates are those of the simulated V100."""

    def __init__(self, device=0, process=100):
        self.device, self.process, self.thread = device, process, 1
        self.now, self.free = 1000.0, {}
        self.calls, self.work, self.ranges = [], [], []

    def host(self, time):
        self.now += time

    def call(self, name, end):
        self.calls.append((name, self.now, end, len(self.calls) + 1, self.thread))
        self.now = end

    def queue(self, kind, name, time, stream, after, size=0, pageable=False):
        start = max(self.now + CALL, self.free.get(stream, 0), after.end + 2 if after else 0)
        work = Work(kind, name, start, start + time, stream, len(self.calls) + 1, size, pageable)
        self.work.append(work)
        self.free[stream] = work.end
        call = "cudaLaunchKernel" if kind == "kernel" else "cudaMemcpyAsync"
        self.call(call, (work.end if pageable else self.now) + CALL)
        return work

    def kernel(self, time, name="compute", stream=7, after=None):
        return self.queue("kernel", name, time, stream, after)

    def send(self, size, pageable=True, stream=7):
        time = 1 + size / (7440 if pageable else 12400)
        return self.queue("HtoD", "", time, stream, None, size, pageable)

    def receive(self, size, pageable=True, fresh=False):
        time = 1 + size / (7860 if pageable else 13100) + fresh * size / 1300
        return self.queue("DtoH", "", time, 7, None, size, pageable)

    def graph(self, names, time):
        """One launch, with a record for each node."""
        for place, name in enumerate(names):
            start = max(self.now + CALL, self.free.get(7, 0)) + place * time
            self.work.append(Work("kernel", name, start, start + time, 7, len(self.calls) + 1))
        self.free[7] = self.work[-1].end
        self.call("cudaGraphLaunch", self.now + CALL)

    def wait(self, stream=7):
        self.call("cudaStreamSynchronize", max(self.now, self.free[stream]) + CALL)

    def within(self, category, name, body):
        start = self.now
        body()
        self.ranges.append((category, name, start, self.now))

    def repeat(self, steps, step):
        for _ in range(steps):
            step(self)
        return self

    def events(self, year=2025):
        old = {"kernel": "Kernel", "gpu_memcpy": "Memcpy", "cuda_runtime": "Runtime"}
        old |= {"cpu_op": "Operator", "user_annotation": "Operator"}

        def event(category, name, start, end, pid, tid, **args):
            category = old.get(category, category) if year == 2021 else category
            epoch = 1_623_142_623_000_000 if year == 2021 else 0
            times = {"ts": epoch + round(start, 3), "dur": round(end - start, 3)}
            place = {"pid": pid, "tid": str(tid) if year == 2021 else tid}
            return {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}

        events = [event(*each, self.process, 1) for each in self.ranges]
        for *call, number, thread in self.calls:
            events += [event("cuda_runtime", *call, self.process, thread, correlation=number)]
        for w in self.work:
            args = {"device": self.device, "stream": w.stream, "correlation": w.number}
            category, name = "kernel", w.name
            if w.kind != "kernel":
                ends = ["Pageable" if w.pageable else "Pinned", "Device"]
                way = " -> ".join(ends if w.kind == "HtoD" else ends[::-1])
                category, name = "gpu_memcpy", f"Memcpy {w.kind} ({way})"
                args["bytes"] = w.size
            events += [event(category, name, w.start, w.end, self.device, w.stream, **args)]
        return events

    def save(self, name="trace.json", year=2025):
        Path(name).write_text(json.dumps({"schemaVersion": 1, "traceEvents": self.events(year)}))
        return name


def save_nsight(programs, name="report.sqlite"):
    """As `nsys export` does, it leaves out the tables that would be empty."""
    work = "start end globalPid correlationId deviceId streamId"
    copy = "bytes copyKind srcKind dstKind migrationCause copyCount"
    columns = {
        "StringIds": "id value",
        "CUPTI_ACTIVITY_KIND_KERNEL": f"{work} demangledName",
        "CUPTI_ACTIVITY_KIND_MEMCPY": f"{work} {copy}",
        "CUPTI_ACTIVITY_KIND_RUNTIME": "start end globalTid correlationId nameId",
        "NVTX_EVENTS": "start end globalTid text textId",
    }
    strings, kernels, copies, calls, ranges = tables = [[] for _ in columns]

    def key(text):
        strings.append((len(strings), text))
        return len(strings) - 1

    def span(start, end):
        return round(start * 1000), round(end * 1000)

    key("SECRET_TOKEN=hunter2")
    for p in programs:
        pid = 1 << 48 | p.process << 24
        calls += [(*span(a, b), pid + t, n, key(call + "_v3020")) for call, a, b, n, t in p.calls]
        ranges += [(*span(a, b), pid + 1, None, key(text)) for _, text, a, b in p.ranges]
        for w in p.work:
            row = (*span(w.start, w.end), pid, w.number, p.device, w.stream)
            host = 0 if w.pageable else 1
            if w.kind == "kernel":
                kernels.append((*row, key(w.name)))
                continue
            kinds = (1, host, 2) if w.kind == "HtoD" else (2, 2, host)
            kinds = (10 + kinds[0], 7, 7) if w.migration else kinds
            copies.append((*row, w.size, *kinds, w.migration, w.copies))
    Path(name).unlink(missing_ok=True)
    with closing(sqlite3.connect(name)) as database, database:
        for (table, names), rows in zip(columns.items(), tables, strict=True):
            if rows:
                marks = ",".join("?" * len(rows[0]))
                database.execute(f"CREATE TABLE {table} ({names.replace(' ', ',')})")
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    return name


def serial(p):
    """10 ms of pageable copy, which would be 6 ms pinned, and then 8 ms of kernels."""
    p.host(100)
    p.within("user_annotation", "load batch", lambda: p.send(74_400_000))
    p.wait()
    for _ in range(4):
        p.kernel(2000)
    p.receive(4, pageable=False)
    p.wait()


def threads(requests=60, count=4):
    """Threads whose 4 ms sends take turns, as do their 3 ms of kernels, on a stream each."""
    program = Program()
    ready, link, gpu = [program.now + i for i in range(count)], 0, 0
    for request in range(requests):
        program.thread = thread = request % count
        program.now = ready[thread]
        program.free[thread] = link
        link = program.send(29_760_000, stream=thread).end
        program.free[thread] = max(link, gpu)
        gpu = [program.kernel(1000, f"layer{i}", thread) for i in range(3)][-1].end
        program.wait(thread)
        ready[thread] = program.now + 20
    return program
