#include "client/commands/spec_flags.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/labels.h"
#include "common/model/names.h"
#include "common/model/recipes.h"
#include "common/model/run.h"
#include "common/model/spec_file.h"

namespace gpuferry {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct SpecFlag {
  std::string_view name;
  // Also says how the value is read. For a switch, "=" and the value that it stands for.
  std::string_view value;
  // The field that it sets, or one for each experiment that takes it.
  std::string_view fields;
  std::string_view help;
};

// clang-format off
constexpr std::array kSpecFlags = std::to_array<SpecFlag>({
    {"--gpu", "LIST", "gpus", "GPUs by nvidia-smi's number or by UUID, or all"},
    {"--sizes", "SIZES", "transfer.sizes overlap.sizes offload.sizes", "Such as 64MiB,1GB; A..B doubles, A..B:N is N even steps, A..B+S adds S"},
    {"--size", "SIZES", "transfer.sizes overlap.sizes offload.sizes file.size topology.size", "The same, for one size"},
    {"--direction", "LIST", "transfer.directions", "h2d, d2h, duplex, d2d"},
    {"--memory", "LIST", "transfer.memories advise.memory", "pageable, pinned, write-combined, registered, managed, managed-prefetch"},
    {"--engine", "LIST", "transfer.engines", "copy, kernel, staged"},
    {"--call", "LIST", "transfer.calls", "async, blocking, waited"},
    {"--clock", "NAME", "transfer.clock", "device or host"},
    {"--workload", "LIST", "overlap.workload offload.workloads", "add, hypot, polar, matmul, heat, synthetic"},
    {"--dtype", "LIST", "overlap.dtype offload.dtypes", "float32, float64, int32, int64"},
    {"--strategy", "LIST", "overlap.strategies offload.strategies file.strategies", "Only these; --dry-run shows the experiment's own"},
    {"--ops-per-byte", "NUMBER", "overlap.operations_per_byte offload.operations_per_byte", "Arithmetic of the synthetic workload"},
    {"--jobs", "N", "overlap.jobs", "Independent jobs, each of --sizes"},
    {"--streams", "N", "overlap.streams", "Streams, or buffers in the ring"},
    {"--tune", "=10s", "overlap.tune_seconds", "Search strategy, chunk size and stream count for 10 s"},
    {"--tune-time", "TIME", "overlap.tune_seconds", "The same for this long"},
    {"--elements", "COUNTS", "offload.elements", "Elements in each array, such as 1k..32M"},
    {"--iterations", "COUNTS", "offload.iterations", "Kernel runs between the copies"},
    {"--allocation", "LIST", "offload.allocations", "once, each-call"},
    {"--file", "PATH", "file.path", "A file under the daemon's --data-dir, instead of a generated one"},
    {"--output", "PATH", "file.output", "Keep the result as this new file under --data-dir"},
    {"--device-memory", "SIZE", "file.device_memory", "The most GPU memory to use"},
    {"--passes", "COUNTS", "file.passes", "Times that the kernel goes over the file"},
    {"--readers", "N", "file.readers", "Threads that read it"},
    {"--in", "SIZE", "advise.input_bytes", "What your job sends to the GPU"},
    {"--out", "SIZE", "advise.output_bytes", "What it gets back"},
    {"--kernel", "TIME", "advise.kernel_seconds", "Its kernel's time on resident data"},
    {"--reads", "N", "advise.reads", "How often the kernel reads each input byte (1)"},
    {"--no-split", "=false", "advise.splittable", "The job cannot be cut into independent chunks"},
    {"--repeats", "N", "transfer.repeats advise.repeats", "Copies in a sample; or runs of your job on the same buffers"},
    {"--min-h2d", "RATE", "check.min_h2d_bytes_per_second", "Fail below this pinned bandwidth to the GPU, such as 20GB/s"},
    {"--min-d2h", "RATE", "check.min_d2h_bytes_per_second", "The same from the GPU"},
    {"--precision", "NUMBER", "sampling.precision", "Sample until the median is known this well (1%)"},
    {"--min-samples", "N", "sampling.min_samples", "The fewest samples of a case"},
    {"--case-time", "TIME", "sampling.case_seconds", "Give up on the precision after this long a case"},
    {"--when-busy", "NAME", "when_busy", "If another process has the GPU: wait, skip, run or yield"},
    {"--timeout", "TIME", "timeout_seconds", "Stop the run after this long"},
    {"--label", "KEY=VALUE", "labels", "A note to store with the run; repeatable"},
});
// clang-format on

// The field's path for this experiment; empty if the flag is not for it.
std::vector<std::string> PathFor(const SpecFlag& flag, const std::string& experiment) {
  for (const std::string& field : Split(flag.fields, ' ')) {
    std::vector<std::string> path = Split(field, '.');
    if (path.size() == 1 || path[0] == "sampling" || path[0] == experiment) return path;
  }
  return {};
}

absl::Status SetWholeNumbers(const SpecFlag& flag, const std::string& text,
                             const FieldDescriptor* field, Message& message) {
  const auto& set = *message.GetReflection();
  ASSIGN_OR_RETURN(const std::vector<uint64_t> values,
                   flag.value.starts_with("SIZE") ? ParseByteList(text) : ParseCountList(text));
  if (values.size() > 1 && !field->is_repeated())
    return BadInput("here it takes one value, not {}", values.size());
  for (const uint64_t value : values) {
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
      field->is_repeated() ? set.AddUInt64(&message, field, value)
                           : set.SetUInt64(&message, field, value);
      continue;
    }
    if (value > UINT32_MAX) return BadInput("{} is too large", value);
    field->is_repeated() ? set.AddUInt32(&message, field, static_cast<uint32_t>(value))
                         : set.SetUInt32(&message, field, static_cast<uint32_t>(value));
  }
  return absl::OkStatus();
}

absl::Status SetField(const SpecFlag& flag, const std::string& text, const FieldDescriptor* field,
                      Message& message) {
  const auto& set = *message.GetReflection();
  const std::vector<std::string> items =
      field->is_repeated() ? Split(text, ',') : std::vector{text};
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_ENUM:
      for (const std::string& item : items) {
        ASSIGN_OR_RETURN(const int value, ParseName(*field->enum_type(), item));
        field->is_repeated() ? set.AddEnumValue(&message, field, value)
                             : set.SetEnumValue(&message, field, value);
      }
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_STRING:
      if (CleanUtf8(text) != text) return BadInput("{} is not valid UTF-8", Quoted(text));
      for (const std::string& item : items)
        field->is_repeated() ? set.AddString(&message, field, item)
                             : set.SetString(&message, field, item);
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_BOOL:
      set.SetBool(&message, field, text == "true");
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      ASSIGN_OR_RETURN(const double value, flag.value == "NUMBER" ? ParseNumber(text)
                                           : flag.value == "RATE" ? ParseRate(text)
                                                                  : ParseSeconds(text));
      set.SetDouble(&message, field, value);
      return absl::OkStatus();
    }
    default:
      return SetWholeNumbers(flag, text, field, message);
  }
}

absl::Status Apply(const SpecFlag& flag, const std::string& text, const std::string& experiment,
                   v1::RunSpec& changes) {
  const std::vector<std::string> path = PathFor(flag, experiment);
  if (path.empty())
    return WithHint(BadInput("the {} experiment does not take it", experiment),
                    "see 'gpuferry run --help'");
  if (path[0] == "labels") return AddLabel(text, *changes.mutable_labels());
  Message* message = &changes;
  if (path.size() > 1)
    message = v1::RunSpec::GetReflection()->MutableMessage(
        message, v1::RunSpec::descriptor()->FindFieldByName(path[0]));
  return SetField(flag, flag.value.starts_with('=') ? std::string(flag.value.substr(1)) : text,
                  message->GetDescriptor()->FindFieldByName(path.back()), *message);
}

std::vector<std::string> ExperimentNames() {
  std::vector<std::string> names;
  for (int value = 1; value <= v1::Experiment_MAX; ++value)
    names.push_back(NameOf(static_cast<v1::Experiment>(value)));
  return names;
}

}  // namespace

std::vector<Flag> SpecFlags::For(const std::vector<std::string>& experiments) {
  std::vector<Flag> flags;
  for (size_t i = 0; i < kSpecFlags.size(); ++i) {
    const SpecFlag& flag = kSpecFlags.at(i);
    std::vector<std::string> takers;
    std::ranges::copy_if(
        experiments, std::back_inserter(takers),
        [&](const std::string& experiment) { return !PathFor(flag, experiment).empty(); });
    if (takers.empty()) continue;
    const std::string scope =
        takers.size() < experiments.size() ? fmt::format("[{}] ", absl::StrJoin(takers, ", ")) : "";
    flags.push_back({std::string(flag.name),
                     std::string(flag.value.starts_with('=') ? "" : flag.value),
                     scope + std::string(flag.help), [this, i](const std::string& text) {
                       given_.emplace_back(i, text);
                       return absl::OkStatus();
                     }});
  }
  return flags;
}

std::vector<Flag> SpecFlags::ForAnyRun() {
  std::vector<Flag> flags = {
      {"what", "WHAT", "transfer, overlap, offload, file, topology, or a recipe", Into(what_)},
      {"--spec", "FILE", "A spec in JSON, or a saved run to repeat; - reads standard input",
       Into(file_)}};
  for (Flag& flag : For(ExperimentNames())) flags.push_back(std::move(flag));
  return flags;
}

absl::StatusOr<v1::RunSpec> SpecFlags::Base() const {
  if (what_.empty() == file_.empty())
    return WithHint(BadInput("name either an experiment or a recipe, or give --spec FILE"),
                    "see 'gpuferry run --help' and 'gpuferry recipes'");
  if (!file_.empty()) return ReadSpecFile(file_);
  std::vector<std::string> names = ExperimentNames();
  v1::RunSpec spec;
  if (std::ranges::count(names, what_) > 0) {
    MutableExperimentSpec(*ParseName<v1::Experiment>(what_), spec);
    return spec;
  }
  for (const Recipe& recipe : Recipes()) names.emplace_back(recipe.name);
  if (std::ranges::count(names, what_) == 0)
    return BadInput("{} is not one of {}", Quoted(what_), ListInWords(names, "or"));
  spec.set_recipe(what_);
  return spec;
}

absl::StatusOr<v1::RunSpec> SpecFlags::Build() const {
  ASSIGN_OR_RETURN(v1::RunSpec spec, Base());
  ASSIGN_OR_RETURN(const v1::RunSpec expanded, ExpandRecipe(spec));
  if (ExperimentOf(expanded) == v1::EXPERIMENT_UNSPECIFIED)
    return BadInput("{} names neither an experiment nor a recipe", Quoted(file_));
  v1::RunSpec changes;
  for (const auto& [index, text] : given_)
    RETURN_IF_ERROR(
        WithContext(kSpecFlags.at(index).name,
                    Apply(kSpecFlags.at(index), text, NameOf(ExperimentOf(expanded)), changes)));
  Overlay(changes, spec);
  return ExpandRecipe(spec);
}

}  // namespace gpuferry
