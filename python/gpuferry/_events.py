"""A Run is the result of applying its events in order."""

from .v1 import run_pb2


def apply_event(event: run_pb2.Event, run: run_pb2.Run) -> None:
    run.last_sequence = event.sequence
    run.ClearField("waiting")
    match event.WhichOneof("kind"):
        case "queued":
            run.id, run.state = event.run_id, run_pb2.RUN_STATE_QUEUED
            run.simulated, run.scheduled = event.simulated, event.queued.scheduled
            run.spec.CopyFrom(event.queued.spec)
            if event.queued.HasField("user"):
                run.user = event.queued.user
            run.create_time.CopyFrom(event.time)
        case "waiting":
            run.waiting.CopyFrom(event.waiting)
        case "started":
            run.state = run_pb2.RUN_STATE_RUNNING
            run.environment.CopyFrom(event.started.environment)
            run.start_time.CopyFrom(event.time)
        case "plan":
            run.plan.CopyFrom(event.plan)
        case "measurement":
            run.measurements.append(event.measurement)
            run.measurement_count += 1
        case "device":
            for device in run.environment.devices:
                if device.uuid == event.device.uuid:
                    device.CopyFrom(event.device)
        case "finding":
            run.findings.append(event.finding)
            if event.finding.verdict > run.verdict:
                run.verdict = event.finding.verdict
        case "ended":
            run.state = event.ended.state
            if event.ended.HasField("error"):
                run.error.CopyFrom(event.ended.error)
            run.unfit_gpus.extend(event.ended.unfit_gpus)
            run.end_time.CopyFrom(event.time)


def has_ended(run: run_pb2.Run) -> bool:
    return run.state >= run_pb2.RUN_STATE_SUCCEEDED
