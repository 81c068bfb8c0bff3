#include "lib/model/recipes.h"

#include <algorithm>
#include <array>
#include <memory>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/run.h"

namespace gpuferry {
namespace {

void Sample(v1::RunSpec& spec, uint32_t min_samples, double case_seconds) {
  spec.mutable_sampling()->set_min_samples(min_samples);
  spec.mutable_sampling()->set_case_seconds(case_seconds);
}

v1::RunSpec PinnedVsPageable() {
  v1::RunSpec spec;
  v1::TransferSpec& transfer = *spec.mutable_transfer();
  for (uint64_t step = 1; step <= 20; ++step) transfer.add_sizes(step * 5'000);
  // The crossover can lie between the two even sweeps.
  for (uint64_t size = 200'000; size < 10'000'000; size *= 2) transfer.add_sizes(size);
  for (uint64_t step = 1; step <= 10; ++step) transfer.add_sizes(step * 10'000'000);
  transfer.add_directions(v1::DIRECTION_H2D);
  for (const auto memory : {v1::MEMORY_PAGEABLE, v1::MEMORY_PINNED}) transfer.add_memories(memory);
  for (const auto call : {v1::CALL_BLOCKING, v1::CALL_WAITED, v1::CALL_ASYNC})
    transfer.add_calls(call);
  Sample(spec, 7, 0.007);
  return spec;
}

v1::RunSpec MatmulOverlap() {
  v1::RunSpec spec;
  v1::OverlapSpec& overlap = *spec.mutable_overlap();
  overlap.set_workload(v1::WORKLOAD_MATMUL);
  overlap.set_jobs(10);
  overlap.add_sizes(kMiB);
  overlap.add_sizes(4 * kMiB);  // Shows which way mapped memory goes as the problem grows.
  Sample(spec, 6, 0.03);
  return spec;
}

v1::RunSpec VectorAdd() {
  v1::RunSpec spec;
  v1::OffloadSpec& offload = *spec.mutable_offload();
  offload.add_workloads(v1::WORKLOAD_ADD);
  offload.add_elements(800'000);
  offload.add_elements(32'000'000);
  offload.add_allocations(v1::ALLOCATION_ONCE);
  offload.add_allocations(v1::ALLOCATION_FRESH);
  Sample(spec, 6, 0.03);
  return spec;
}

v1::RunSpec Heat() {
  v1::RunSpec spec;
  v1::OffloadSpec& offload = *spec.mutable_offload();
  offload.add_workloads(v1::WORKLOAD_HEAT);
  offload.add_elements(uint64_t{2048} * 2048);
  for (uint32_t steps = 1; steps <= 256; steps *= 2) offload.add_iterations(steps);
  for (const auto strategy : {v1::STRATEGY_CPU_ALL, v1::STRATEGY_PAGEABLE, v1::STRATEGY_PINNED,
                              v1::STRATEGY_COPY_EACH_STEP, v1::STRATEGY_RESIDENT}) {
    offload.add_strategies(strategy);
  }
  Sample(spec, 6, 0.015);
  return spec;
}

v1::RunSpec Elementwise() {
  v1::RunSpec spec;
  v1::OffloadSpec& offload = *spec.mutable_offload();
  for (const auto workload : {v1::WORKLOAD_ADD, v1::WORKLOAD_HYPOT, v1::WORKLOAD_POLAR}) {
    offload.add_workloads(workload);
  }
  for (const auto dtype : {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT64}) offload.add_dtypes(dtype);
  for (uint64_t elements = 64; elements <= 4 * kMiB; elements *= 16) offload.add_elements(elements);
  for (const auto strategy : {v1::STRATEGY_CPU_SINGLE, v1::STRATEGY_CPU_ALL, v1::STRATEGY_PAGEABLE,
                              v1::STRATEGY_PINNED, v1::STRATEGY_RESIDENT}) {
    offload.add_strategies(strategy);
  }
  for (const auto allocation : {v1::ALLOCATION_ONCE, v1::ALLOCATION_EACH_CALL}) {
    offload.add_allocations(allocation);
  }
  Sample(spec, 6, 0.004);
  return spec;
}

v1::RunSpec BigFile() {
  v1::RunSpec spec;
  v1::FileSpec& file = *spec.mutable_file();
  file.set_size(2'500'000'000);
  file.set_device_memory(kGiB);
  file.add_passes(1);
  file.add_passes(4);
  spec.mutable_sampling()->set_min_samples(3);
  return spec;
}

v1::RunSpec SmallCopies() {
  v1::RunSpec spec;
  v1::BatchSpec& batch = *spec.mutable_batch();
  batch.set_copies(1000);
  for (uint64_t size = 256; size <= 128 * kKiB; size *= 2) batch.add_sizes(size);
  Sample(spec, 7, 0.015);
  return spec;
}

constexpr std::array kRecipes = {
    Recipe{"pinned-vs-pageable", "From what size does pinned memory beat pageable?",
           "Copies of 5 kB to 100 MB go to the GPU from each kind of memory, on the host's clock: "
           "blocking and back to back, each waited for, and queued on a stream.",
           PinnedVsPageable},
    Recipe{"matmul-overlap", "What do streams and zero-copy gain for ten matrix products?",
           "Ten independent products of 512x512 floats each send two inputs, run a kernel with "
           "16x16 tiles and receive the result, under every strategy. 1024x1024 follows.",
           MatmulOverlap},
    Recipe{
        "vector-add", "Is the GPU worth it for c = a + b, counting the copies?",
        "800,000 and 32,000,000 floats are added on the CPU and on the GPU. The sum goes into an "
        "array that is kept, and into a new one, whose pages have to be faulted in.",
        VectorAdd},
    Recipe{"heat", "After how many steps on the GPU are the copies paid for?",
           "A 2048x2048 grid of floats takes 1 to 256 explicit steps of the heat equation: on the "
           "CPU, on the GPU between one copy each way, and with copies around every step.",
           Heat},
    Recipe{"elementwise", "When the GPU loses to the CPU, which of four causes is it?",
           "Add, hypot and polar distance run on 64 to 4,194,304 elements of both float types, on "
           "the CPU and on the GPU, with the output allocated once and on each call.",
           Elementwise},
    Recipe{"big-file", "How should a file larger than the GPU's memory go through it?",
           "A generated file of 2.5 GB makes 1 and 4 passes through a kernel that may use 1 GiB: "
           "loaded into mapped memory, registered where it lies, and read in chunks.",
           BigFile},
    Recipe{"small-copies", "How should many small pieces reach the GPU?",
           "1,000 pinned pieces of 256 bytes to 128 KiB go one by one, packed by the CPU, in a 2D "
           "copy, in a graph, through a gather kernel, and in CUDA's batch call.",
           SmallCopies},
};

// The fields of one message that say the same thing in different ways.
bool AreAlternatives(std::string_view a, std::string_view b) {
  constexpr std::array<std::array<std::string_view, 3>, 3> kGroups = {
      {{"sizes", "elements", "shapes"}, {"jobs", "job_counts"}, {"streams", "stream_counts"}}};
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
