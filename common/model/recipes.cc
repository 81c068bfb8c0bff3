#include "common/model/recipes.h"

#include <array>
#include <memory>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

v1::RunSpec PinnedVsPageable() {
  v1::RunSpec spec;
  v1::TransferSpec& transfer = *spec.mutable_transfer();
  for (uint64_t step = 1; step <= 20; ++step) transfer.add_sizes(step * 5'000);
  // The crossover can lie between the two even sweeps.
  for (uint64_t size = 200'000; size < 5'000'000; size *= 2) transfer.add_sizes(size);
  for (uint64_t step = 1; step <= 20; ++step) transfer.add_sizes(step * 5'000'000);
  transfer.add_directions(v1::DIRECTION_H2D);
  for (const auto memory : {v1::MEMORY_PAGEABLE, v1::MEMORY_PINNED}) transfer.add_memories(memory);
  for (const auto call : {v1::CALL_BLOCKING, v1::CALL_WAITED, v1::CALL_ASYNC})
    transfer.add_calls(call);
  transfer.set_repeats(1000);
  spec.mutable_sampling()->set_min_samples(7);
  spec.mutable_sampling()->set_case_seconds(0.015);
  return spec;
}

v1::RunSpec MatmulOverlap() {
  v1::RunSpec spec;
  v1::OverlapSpec& overlap = *spec.mutable_overlap();
  overlap.set_workload(v1::WORKLOAD_MATMUL);
  overlap.set_jobs(10);
  overlap.add_sizes(kMiB);
  overlap.add_sizes(4 * kMiB);  // Shows which way mapped memory goes as the problem grows.
  return spec;
}

v1::RunSpec VectorAdd() {
  v1::RunSpec spec;
  v1::OffloadSpec& offload = *spec.mutable_offload();
  offload.add_workloads(v1::WORKLOAD_ADD);
  offload.add_elements(800'000);
  offload.add_elements(32'000'000);
  return spec;
}

v1::RunSpec Heat() {
  v1::RunSpec spec;
  v1::OffloadSpec& offload = *spec.mutable_offload();
  offload.add_workloads(v1::WORKLOAD_HEAT);
  offload.add_elements(uint64_t{2048} * 2048);
  for (uint32_t steps = 1; steps <= 256; steps *= 2) offload.add_iterations(steps);
  for (const auto strategy :
       {v1::STRATEGY_CPU_SINGLE, v1::STRATEGY_CPU_ALL, v1::STRATEGY_PAGEABLE, v1::STRATEGY_PINNED,
        v1::STRATEGY_COPY_EACH_STEP, v1::STRATEGY_RESIDENT}) {
    offload.add_strategies(strategy);
  }
  spec.mutable_sampling()->set_min_samples(6);
  spec.mutable_sampling()->set_case_seconds(0.03);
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
  spec.mutable_sampling()->set_min_samples(7);
  spec.mutable_sampling()->set_case_seconds(0.02);
  return spec;
}

v1::RunSpec BigFile() {
  v1::RunSpec spec;
  v1::FileSpec& file = *spec.mutable_file();
  file.set_size(2'500'000'000);
  file.set_device_memory(kGiB);
  file.add_passes(1);
  file.add_passes(8);
  spec.mutable_sampling()->set_min_samples(3);
  return spec;
}

constexpr std::array kRecipes = {
    Recipe{"pinned-vs-pageable", "From what size does pinned memory beat pageable?",
           PinnedVsPageable},
    Recipe{"matmul-overlap", "What do streams and zero-copy gain for ten matrix products?",
           MatmulOverlap},
    Recipe{"vector-add", "Is the GPU worth it for c = a + b, counting the copies?", VectorAdd},
    Recipe{"heat", "After how many steps on the GPU are the copies paid for?", Heat},
    Recipe{"elementwise", "When the GPU loses to the CPU, which of four causes is it?",
           Elementwise},
    Recipe{"big-file", "How should a file larger than the GPU's memory go through it?", BigFile},
};

}  // namespace

std::span<const Recipe> Recipes() { return kRecipes; }

absl::StatusOr<v1::RunSpec> ExpandRecipe(const v1::RunSpec& spec) {
  if (!spec.has_recipe()) return spec;
  std::vector<std::string> names;
  for (const Recipe& recipe : kRecipes) {
    names.emplace_back(recipe.name);
    if (recipe.name != spec.recipe()) continue;
    v1::RunSpec expanded = recipe.make();
    const v1::Experiment own = ExperimentOf(expanded);
    if (ExperimentOf(spec) != v1::EXPERIMENT_UNSPECIFIED && ExperimentOf(spec) != own) {
      return BadInput("recipe: {} belongs to the {} experiment, not to {}", recipe.name,
                      NameOf(own), NameOf(ExperimentOf(spec)));
    }
    // Where a size can be given in two ways, the user's way replaces the recipe's.
    if (spec.offload().sizes_size() > 0) expanded.mutable_offload()->clear_elements();
    if (spec.file().has_path()) expanded.mutable_file()->clear_size();
    Overlay(spec, expanded);
    return expanded;
  }
  return BadInput("recipe: {} is not one of {}", Quoted(spec.recipe()), ListInWords(names, "or"));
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
      reflection.ClearField(&message, field);
    }
  }
  message.MergeFrom(*leaves);
}

}  // namespace gpuferry
