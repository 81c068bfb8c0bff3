#include <fcntl.h>
#include <unistd.h>

#include "lib/model/errors.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/file/data_files.h"
#include "server/experiments/file/file_pipeline.h"
#include "server/experiments/file/findings.h"
#include "server/experiments/harness/data_check.h"

namespace gpuferry {
namespace {

constexpr uint32_t kMostDefaultReaders = 16;

absl::Status Resolve(v1::RunSpec& run, const SpecContext& context) {
  v1::FileSpec& spec = *run.mutable_file();
  if (spec.has_path()) {
    const absl::StatusOr<InputFile> input = OpenInput(context.data_dir, spec.path());
    RETURN_IF_ERROR(WithContext("path", input.status()));
    spec.set_size(input->size);
  }
  if (!spec.has_size()) spec.set_size(1'000'000'000);
  if (spec.size() == 0) return BadInput("size: 0 is below the smallest possible, 1");
  if (!spec.has_device_memory()) spec.set_device_memory(kGiB);
  if (spec.device_memory() < kMiB)
    return BadInput("device_memory: {} is below the smallest possible, 1 MiB",
                    FormatBytes(spec.device_memory()));
  const std::vector<int> all = {v1::STRATEGY_MAPPED, v1::STRATEGY_REGISTERED, v1::STRATEGY_CHUNKED};
  RETURN_IF_ERROR(ResolveChoices(spec, "strategies", all, all));
  RETURN_IF_ERROR(ResolveNumbers("passes", *spec.mutable_passes(), {1}));
  RETURN_IF_ERROR(CheckRange("passes", Largest(spec.passes()), 1, 255));
  if (spec.has_readers()) RETURN_IF_ERROR(CheckRange("readers", spec.readers(), 1, 256));
  if (!run.sampling().has_min_samples()) run.mutable_sampling()->set_min_samples(3);
  if (!spec.has_output()) return absl::OkStatus();
  if (spec.passes_size() > 1)
    return BadInput("output: it can hold the result of one number of passes, not of {}",
                    spec.passes_size());
  if (context.gpus > 1)
    return BadInput("output: it can hold the result of one GPU, not of {}", context.gpus);
  return WithContext("output", FindOutputPlace(context.data_dir, spec.output()).status());
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::FileSpec& spec = run.file();
  ResourceNeeds needs;
  const uint64_t ring =
      FilePipeline::kSlots * std::min(FilePipeline::ChunkBytes(spec.device_memory()), spec.size());
  needs.AddMemory(MemoryKind::kPinned, ring);
  needs.AddMemory(MemoryKind::kDevice, ring);
  for (const int strategy : spec.strategies()) {
    if (strategy != v1::STRATEGY_CHUNKED) needs.AddMemory(MemoryKind::kPinned, spec.size());
  }
  needs.AddCases(static_cast<uint64_t>(spec.strategies_size()) * (spec.passes_size() + 1) + 1,
                 spec.size());
  return needs;
}

// One run of the experiment: its files, and the cases made from them.
class FileRun {
 public:
  FileRun(const v1::FileSpec& spec, RunContext& context)
      : spec_(spec),
        context_(context),
        // The simulator checks a prefix, unless the result is to be kept.
        checked_(
            spec.has_output()
                ? spec.size()
                : std::min(spec.size(), SaturatingMultiply(context.host.verifiable_bytes(), 16))),
        readers_(std::min(spec.has_readers() ? spec.readers() : kMostDefaultReaders,
                          context.host.threads())) {}

  absl::Status Run() {
    RETURN_IF_ERROR(OpenFiles());
    FilePipeline pipeline(context_, input_.get(), spec_.size(), spec_.device_memory(), readers_);
    Measurements once;
    RETURN_IF_ERROR(MeasureColdRead(pipeline, once));
    std::map<v1::Strategy, std::string> skip_reasons;
    for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec_.strategies())) {
      const absl::StatusOr<double> seconds = pipeline.SetUp(strategy);
      if (!seconds.ok() && !absl::IsUnimplemented(seconds.status())) return seconds.status();
      skip_reasons[strategy] = MessageOf(seconds.status());
      if (seconds.ok())
        once.push_back(Harness::FromOneSample(Label(strategy, v1::PHASE_SETUP), *seconds));
    }
    for (const uint32_t passes : spec_.passes()) {
      std::vector<Case> cases;
      for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec_.strategies())) {
        cases.push_back(CaseFor(pipeline, strategy, passes));
        cases.back().skip_reason = skip_reasons[strategy];
      }
      ASSIGN_OR_RETURN(Measurements measured, context_.harness.Measure(cases, v1::CLOCK_HOST));
      if (const std::optional<double> cached = CachedFraction(input_.get(), checked_)) {
        for (v1::Measurement& measurement : measured) measurement.set_cached_fraction(*cached);
      }
      // Set-up times are reported only now, after a result that depends on them has been verified.
      context_.reporter.Report(std::exchange(once, {}));
      context_.reporter.Report(measured);
    }
    if (!write_seconds_) return absl::OkStatus();
    v1::Measurement writing;
    writing.set_phase(v1::PHASE_WRITE);
    writing.set_bytes(checked_);
    context_.reporter.Report({Harness::FromOneSample(writing, *write_seconds_)});
    return spec_.has_output() ? LinkIntoPlace(output_, place_) : absl::OkStatus();
  }

 private:
  absl::Status OpenFiles() {
    if (spec_.has_output()) {
      ASSIGN_OR_RETURN(place_, FindOutputPlace(context_.data_dir, spec_.output()));
    } else {
      // The user's folder is the disk that they want to know about, but it may be read-only.
      const bool writable = access(context_.data_dir.c_str(), W_OK) == 0;
      ASSIGN_OR_RETURN(place_.folder, OpenFile(writable ? context_.data_dir : context_.scratch_dir,
                                               O_RDONLY | O_DIRECTORY));
    }
    RETURN_IF_ERROR(
        CheckFreeDisk(place_.folder, SaturatingMultiply(checked_, spec_.has_path() ? 1 : 2)));
    ASSIGN_OR_RETURN(output_, CreateUnnamed(place_.folder));
    if (!spec_.has_path()) return Generate();
    ASSIGN_OR_RETURN(InputFile input, OpenInput(context_.data_dir, spec_.path()));
    if (input.size != spec_.size())
      return absl::AbortedError("the file has changed size since the run was queued");
    input_ = std::move(input.fd);
    input_changed_at_ = ChangeTime(input_);
    return absl::OkStatus();
  }

  absl::Status Generate() {
    ASSIGN_OR_RETURN(input_, CreateUnnamed(place_.folder));
    ASSIGN_OR_RETURN(const Buffer block, MapPages(std::min(checked_, 32 * kMiB), Pages::kHuge));
    const VerifiedPass pass(context_.host);
    for (uint64_t offset = 0; offset < checked_; offset += block->size) {
      const Span part = block->First(std::min(block->size, checked_ - offset));
      WritePattern(context_.gpu, context_.host, part, Pattern{offset / 8});
      RETURN_IF_ERROR(context_.host.WriteAt(input_.get(), offset, part));
      RETURN_IF_ERROR(context_.reporter.Checkpoint());
    }
    return absl::OkStatus();
  }

  // A file comes from disk only the first time, so that read is timed by itself.
  absl::Status MeasureColdRead(FilePipeline& pipeline, Measurements& once) {
    const std::optional<double> cached = CachedFraction(input_.get(), checked_);
    if (cached.value_or(1) > 0.99) return absl::OkStatus();
    RETURN_IF_ERROR(pipeline.SetUp(v1::STRATEGY_CHUNKED).status());
    const double start = context_.host.Now();
    RETURN_IF_ERROR(pipeline.Run(v1::STRATEGY_CHUNKED, 1, spec_.size()));
    once.push_back(Harness::FromOneSample(Label(v1::STRATEGY_CHUNKED, v1::PHASE_SEND),
                                          context_.host.Now() - start));
    once.back().set_cached_fraction(cached.value_or(1));
    return absl::OkStatus();
  }

  v1::Measurement Label(v1::Strategy strategy, std::optional<v1::Phase> phase) const {
    v1::Measurement label;
    label.set_strategy(strategy);
    label.set_bytes(spec_.size());
    if (phase) label.set_phase(*phase);
    return label;
  }

  absl::Status Write(uint64_t offset, Span chunk) {
    const double start = context_.host.Now();
    RETURN_IF_ERROR(context_.host.WriteAt(output_.get(), offset, chunk));
    write_seconds_ = write_seconds_.value_or(0) + context_.host.Now() - start;
    return absl::OkStatus();
  }

  Case CaseFor(FilePipeline& pipeline, v1::Strategy strategy, uint32_t passes) {
    Case subject{.label = Label(strategy, std::nullopt)};
    subject.label.set_iterations(passes);
    if (strategy != v1::STRATEGY_REGISTERED) subject.label.set_threads(readers_);
    subject.run = [this, &pipeline, strategy, passes] {
      return pipeline.Run(strategy, passes, spec_.size());
    };
    subject.verify = [this, &pipeline, strategy, passes]() -> absl::Status {
      // Writing takes longer than anything that is timed, so only the first result is written.
      const bool writes = !write_seconds_;
      absl::Status checked = pipeline.Run(strategy, passes, checked_,
                                          [&](uint64_t offset, Span chunk) -> absl::Status {
                                            RETURN_IF_ERROR(pipeline.Check(passes, offset, chunk));
                                            return writes ? Write(offset, chunk) : absl::OkStatus();
                                          });
      // The check reads the input again, so a change to it would look like wrong data.
      if (absl::IsDataLoss(checked) && spec_.has_path() && ChangeTime(input_) != input_changed_at_)
        return Failure(v1::ERROR_REASON_FILE_UNUSABLE, "the file changed during the run");
      return checked;
    };
    return subject;
  }

  const v1::FileSpec& spec_;
  RunContext& context_;
  uint64_t checked_;
  uint32_t readers_;
  OutputPlace place_;
  Fd input_;
  absl::Time input_changed_at_;
  Fd output_;
  std::optional<double> write_seconds_;
};

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const absl::Status status = FileRun(run.file(), context).Run();
  // Errors from CUDA have a reason already. These codes are otherwise from reading or writing.
  const bool users_file = run.file().has_path() || run.file().has_output();
  const bool from_io = absl::IsAborted(status) || absl::IsFailedPrecondition(status);
  return users_file && from_io ? WithReason(status, v1::ERROR_REASON_FILE_UNUSABLE) : status;
}

}  // namespace

extern const Experiment kFileExperiment = {
    v1::EXPERIMENT_FILE, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainFile,         EachGpu<AnswerFile>};

}  // namespace gpuferry
