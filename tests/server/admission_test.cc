#include <absl/strings/str_join.h>

#include "lib/model/errors.h"
#include "lib/model/json.h"
#include "server/gpu/simulator/config.h"
#include "tests/support/properties.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using google::protobuf::FieldDescriptor;

std::string Refusal(const std::string& spec, const Policy& policy = TestPolicy()) {
  return ErrorOf(Admit(SpecOf(spec), InventoryOf("v100,gpus=2"), policy));
}

TEST(Admission, NamesTheFieldAndTheLimit) {
  EXPECT_THAT(Refusal("{'gpus': 2, 'check': {}}"), testing::ContainsRegex("gpus: .*'2'.*0 and 1"));
  EXPECT_THAT(Refusal("{'transfer': {'sizes': 0}}"), HasSubstr("transfer.sizes: 0"));
  EXPECT_THAT(Refusal("{'transfer': {'clock': 'device'}}"), HasSubstr("transfer.clock: "));
  EXPECT_THAT(Refusal("{'overlap': {'jobs': 257}}"),
              testing::ContainsRegex("overlap.jobs: 257 .*256"));
  EXPECT_THAT(Refusal("{'overlap': {'workload': 'heat', 'dtype': 'int32'}}"),
              HasSubstr("float32 or float64"));
  EXPECT_THAT(Refusal("{'check': {}, 'timeout_seconds': 7200}"), HasSubstr("--max-run-time"));
  EXPECT_THAT(Refusal("{'file': {'path': 'a'}}"), HasSubstr("--data-dir"));
}

TEST(Admission, RefusesCopiesThatNoMachineCouldMake) {
  for (const char* spec : {"{'transfer': {'memories': 'pageable', 'engines': 'kernel'}}",
                           "{'transfer': {'memories': 'pinned', 'engines': 'staged'}}",
                           "{'transfer': {'memories': 'fresh', 'directions': 'h2d'}}",
                           "{'batch': {'memories': 'pageable', 'strategies': 'gather'}}"})
    EXPECT_THAT(Refusal(spec), testing::ContainsRegex("^(transfer|batch)\\.[a-z]+: ")) << spec;
}

TEST(Admission, RefusesMoreMemoryThanThereIs) {
  EXPECT_THAT(Refusal("{'transfer': {'sizes': '18446744073709551615'}}"), HasSubstr("16 EiB"));
  EXPECT_THAT(Refusal("{'overlap': {'sizes': '2^60', 'jobs': 16}}"), HasSubstr("16 EiB"));
  EXPECT_THAT(Refusal("{'transfer': {'sizes': '9GiB', 'memories': 'managed'}}"),
              HasSubstr("GPU 0"));
  Policy small{.host = {.memory_bytes = 2 * kGiB, .memory_set_by_cgroup = true}};
  EXPECT_THAT(Refusal("{'transfer': {'sizes': '2GiB', 'memories': 'pinned'}}", small),
              testing::ContainsRegex("1 GiB.*2 GiB cgroup"));
  small.limits = {.pinned_bytes = kMiB};
  EXPECT_THAT(Refusal("{'check': {}}", small), HasSubstr("--max-pinned-memory"));
  small.limits = {.cases = 5};
  EXPECT_THAT(Refusal("{'check': {}}", small), HasSubstr("--max-cases"));
}

TEST(Admission, TakesAGpuByUuid) {
  const worker::v1::Inventory inventory = InventoryOf("v100,gpus=2");
  v1::RunSpec spec = SpecOf("{'check': {}}");
  spec.add_gpus(inventory.environment().devices(1).uuid());
  EXPECT_THAT(Must(Admit(spec, inventory, TestPolicy())).spec.gpus(), testing::ElementsAre("1"));
}

TEST(Admission, ChoosesAsTheCallersCudaWould) {
  worker::v1::Inventory inventory = InventoryOf("v100,gpus=4");
  auto& gpus = *inventory.mutable_environment()->mutable_devices();
  gpus[1].set_uuid("GPU-aa11");
  gpus[2].set_uuid("GPU-aa22");
  gpus[3].add_mig_instances("MIG-bb");
  const auto chosen = [&](const std::vector<std::string>& entries) {
    v1::RunSpec spec = SpecOf("{'check': {}}");
    for (const std::string& entry : entries) spec.add_gpus(entry);
    const absl::StatusOr<Admitted> run = Admit(spec, inventory, TestPolicy());
    return run.ok() ? absl::StrJoin(run->spec.gpus(), ",") : "none";
  };
  for (const auto& [mask, expected] : {std::pair("3, 1", "3,1"),
                                       {"0,2,-1,1", "0,2"},
                                       {"1,4,0", "1"},
                                       {"GPU-aa2,GPU-aa11", "2,1"},
                                       {"MIG-bb", "3"},
                                       {"GPU-aa", "none"},
                                       {"1,1", "none"},
                                       {"NoDevFiles", "none"},
                                       {"", "none"}})
    EXPECT_EQ(chosen({std::string("visible:") + mask}), expected) << mask;

  const std::string second = "open:" + gpus[1].pci_bus_id();
  const std::string fourth = "open:" + gpus[3].pci_bus_id();
  EXPECT_EQ(chosen({fourth, second}), "1,3");
  EXPECT_EQ(chosen({fourth, second, "visible:1"}), "3");
  SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "lost"), gpus[0]);
  EXPECT_EQ(chosen({"visible:0"}), "1");
}

void SetAwkwardly(const FieldDescriptor* field, google::protobuf::Message& message) {
  const std::vector<uint64_t> wholes = {
      0, 1, 2, 3, 8, 255, 4097, 65'536, 1U << 31, 4 * kGiB + 1, UINT64_MAX};
  const std::vector<double> reals = {0, -1, 0.001, 0.01, 3, NAN, INFINITY};
  const uint64_t whole = wholes[Below(wholes.size())];
  const auto& set = *message.GetReflection();
  const bool list = field->is_repeated();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
    list ? set.AddUInt64(&message, field, whole) : set.SetUInt64(&message, field, whole);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT32) {
    const auto narrow = static_cast<uint32_t>(whole);
    list ? set.AddUInt32(&message, field, narrow) : set.SetUInt32(&message, field, narrow);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_ENUM) {
    const auto value = static_cast<int>(Below(field->enum_type()->value_count() + 1));
    list ? set.AddEnumValue(&message, field, value) : set.SetEnumValue(&message, field, value);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    const double real = reals[Below(reals.size())];
    list ? set.AddDouble(&message, field, real) : set.SetDouble(&message, field, real);
  }
}

TEST(Admission, EitherRefusesASpecOrGivesOneThatIsFinalAndRuns) {
  const std::vector<std::string> starts = {
      "{'transfer': {'sizes': 5}}",
      "{'overlap': {'sizes': 4096}}",
      "{'overlap': {'sizes': 65536, 'chunks': [1, 3]}}",
      "{'offload': {'elements': 99}}",
      "{'file': {'size': 5000}}",
      "{'advise': {'input_bytes': 9, 'output_bytes': 9, 'kernel_seconds': 0.001}}",
      "{'check': {}}",
      "{'topology': {}}"};
  const worker::v1::Inventory inventory = InventoryOf("v100");
  EXPECT_PROPERTY([&] {
    v1::RunSpec spec = SpecOf(starts[Below(starts.size())]);
    auto& part = *v1::RunSpec::GetReflection()->MutableMessage(
        &spec, v1::RunSpec::descriptor()->FindFieldByNumber(spec.experiment_case()));
    for (int i = 0; i < 2; ++i)
      SetAwkwardly(
          part.GetDescriptor()->field(static_cast<int>(Below(part.GetDescriptor()->field_count()))),
          part);
    const absl::StatusOr<Admitted> admitted = Admit(spec, inventory, TestPolicy());
    RC_LOG() << spec.ShortDebugString();
    if (!admitted.ok()) RC_SUCCEED_IF(absl::IsInvalidArgument(admitted.status()));
    const std::string resolved = ToJson(admitted.value().spec, JsonLayout::kOneLine);
    RC_ASSERT(ToJson(Must(Admit(admitted->spec, inventory, TestPolicy())).spec,
                     JsonLayout::kOneLine) == resolved);
    // Thousands of iterations take long even in virtual time.
    if (std::ranges::any_of(spec.offload().iterations(),
                            [](uint32_t count) { return count > 255; }))
      return;
    const v1::Run run = Simulate("v100", resolved);
    RC_ASSERT((!run.has_error() || run.error().reason() == v1::ERROR_REASON_UNSUPPORTED));
  });
}

TEST(Simulations, AreUsableOrRefused) {
  EXPECT_THAT(ErrorOf(SimConfig::Parse("v100,wdith=4")), HasSubstr("'wdith=4'"));
  EXPECT_PROPERTY([] {
    const absl::StatusOr<SimConfig> config =
        SimConfig::Parse(Mangled("h100,gpus=2,scale=0.5,width=8"));
    RC_ASSERT(
        (!config.ok() || (config->gpus > 0 && config->scale > 0 && std::isfinite(config->scale))));
  });
}

}  // namespace
}  // namespace gpuferry
