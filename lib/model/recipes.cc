#include "lib/model/recipes.h"

#include <algorithm>
#include <array>
#include <memory>

#include "lib/base/text.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/spec_file.h"

namespace gpuferry {
namespace {

constexpr std::array kRecipes = {
    Recipe{"pinned-vs-pageable", "From what size does pinned memory beat pageable?",
           "Copies of 5 kB to 100 MB go to the GPU from each kind of memory, on the host's clock: "
           "blocking and back to back, each waited for, and queued on a stream.",
           R"({"transfer": {"sizes": ["5kB", "10kB", "15kB", "20kB", "25kB", "30kB", "35kB", "40kB",
                 "45kB", "50kB", "55kB", "60kB", "65kB", "70kB", "75kB", "80kB", "85kB", "90kB",
                 "95kB", "100kB", "200kB", "400kB", "800kB", "1.6MB", "3.2MB", "6.4MB", "10MB",
                 "20MB", "30MB", "40MB", "50MB", "60MB", "70MB", "80MB", "90MB", "100MB"],
                 "directions": "h2d", "memories": ["pageable", "pinned"],
                 "calls": ["blocking", "waited", "async"]},
               "sampling": {"min_samples": 7, "case_seconds": 0.007}})"},
    Recipe{"matmul-overlap", "What do streams and zero-copy gain for ten matrix products?",
           "Ten independent products of 512x512 floats each send two inputs, run a kernel with "
           "16x16 tiles and receive the result, under every strategy. 1024x1024 follows.",
           R"({"overlap": {"workload": "matmul", "jobs": 10, "sizes": ["1MiB", "4MiB"]},
               "sampling": {"min_samples": 6, "case_seconds": 0.03}})"},
    Recipe{
        "vector-add", "Is the GPU worth it for c = a + b, counting the copies?",
        "800,000 and 32,000,000 floats are added on the CPU and on the GPU. The sum goes into an "
        "array that is kept, and into a new one, whose pages have to be faulted in.",
        R"({"offload": {"workloads": "add", "elements": ["800k", "32M"],
                 "allocations": ["once", "fresh"]},
               "sampling": {"min_samples": 6, "case_seconds": 0.03}})"},
    Recipe{"heat", "After how many steps on the GPU are the copies paid for?",
           "A 2048x2048 grid of floats takes 1 to 256 explicit steps of the heat equation: on the "
           "CPU, on the GPU between one copy each way, and with copies around every step.",
           R"({"offload": {"workloads": "heat", "elements": "4Mi",
                 "iterations": [1, 2, 4, 8, 16, 32, 64, 128, 256],
                 "strategies": ["cpu-all", "pageable", "pinned", "copy-each-step", "resident"]},
               "sampling": {"min_samples": 6, "case_seconds": 0.015}})"},
    Recipe{"elementwise", "When the GPU loses to the CPU, what is the cause?",
           "Add, hypot and polar distance run on 64 to 4,194,304 elements of both float types, on "
           "the CPU and on the GPU, with the output allocated once and on each call.",
           R"({"offload": {"workloads": ["add", "hypot", "polar"], "dtypes": ["float32", "float64"],
                 "elements": [64, "1Ki", "16Ki", "256Ki", "4Mi"],
                 "strategies": ["cpu-single", "cpu-all", "pageable", "pinned", "resident"],
                 "allocations": ["once", "each-call"]},
               "sampling": {"min_samples": 6, "case_seconds": 0.004}})"},
    Recipe{"big-file", "How should a file larger than the GPU's memory go through it?",
           "A generated file of 2.5 GB makes 1 and 4 passes through a kernel that may use 1 GiB: "
           "loaded into mapped memory, registered where it lies, and read in chunks.",
           R"({"file": {"size": "2.5GB", "device_memory": "1GiB", "passes": [1, 4]},
               "sampling": {"min_samples": 3}})"},
    Recipe{"small-copies", "How should many small pieces reach the GPU?",
           "1,000 pinned pieces of 256 bytes to 128 KiB go one by one, packed by the CPU, in a 2D "
           "copy, in a graph, through a gather kernel, and in CUDA's batch call.",
           R"({"batch": {"copies": 1000,
                 "sizes": [256, 512, "1K", "2K", "4K", "8K", "16K", "32K", "64K", "128K"]},
               "sampling": {"min_samples": 7, "case_seconds": 0.015}})"},
};

// The fields of one message that say the same thing in different ways.
bool AreAlternatives(std::string_view a, std::string_view b) {
  constexpr std::array<std::array<std::string_view, 3>, 4> kGroups = {
      {{"sizes", "elements", "shapes"},
       {"jobs", "job_counts", "chunks"},
       {"streams", "stream_counts"},
       {"operations_per_byte", "kernel_seconds"}}};
  return std::ranges::any_of(kGroups, [&](const auto& group) {
    return std::ranges::count(group, a) > 0 && std::ranges::count(group, b) > 0;
  });
}

void ClearWithAlternatives(const google::protobuf::FieldDescriptor& field,
                           google::protobuf::Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i) == &field || AreAlternatives(type.field(i)->name(), field.name()))
      message.GetReflection()->ClearField(&message, type.field(i));
  }
}

}  // namespace

v1::RunSpec Recipe::make() const { return ParseSpec(json).value(); }

std::span<const Recipe> Recipes() { return kRecipes; }

absl::StatusOr<const Recipe*> FindRecipe(std::string_view name) {
  std::vector<std::string> names;
  for (const Recipe& recipe : kRecipes) {
    if (recipe.name == name) return &recipe;
    names.emplace_back(recipe.name);
  }
  return BadInput("{} is not one of {}", Quoted(name), ListInWords(names, "or"));
}

absl::StatusOr<v1::RunSpec> ExpandRecipe(const v1::RunSpec& spec) {
  if (!spec.has_recipe()) return spec;
  const absl::StatusOr<const Recipe*> recipe = FindRecipe(spec.recipe());
  RETURN_IF_ERROR(WithContext("recipe", recipe.status()));
  v1::RunSpec expanded = (*recipe)->make();
  const v1::Experiment own = ExperimentOf(expanded);
  if (ExperimentOf(spec) != v1::EXPERIMENT_UNSPECIFIED && ExperimentOf(spec) != own) {
    return BadInput("recipe: {} belongs to the {} experiment, not to {}", spec.recipe(),
                    NameOf(own), NameOf(ExperimentOf(spec)));
  }
  if (spec.file().has_path()) expanded.mutable_file()->clear_size();
  Overlay(spec, expanded);
  return expanded;
}

void Overlay(const google::protobuf::Message& changes, google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *changes.GetReflection();
  const std::unique_ptr<google::protobuf::Message> leaves(changes.New());
  leaves->CopyFrom(changes);
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(changes, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() != nullptr && !field->is_repeated()) {
      Overlay(reflection.GetMessage(changes, field), *reflection.MutableMessage(&message, field));
      reflection.ClearField(leaves.get(), field);
    } else if (!field->is_map()) {
      ClearWithAlternatives(*field, message);
    }
  }
  message.MergeFrom(*leaves);
}

}  // namespace gpuferry
