#include "lib/model/cases.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"

namespace gpuferry {
namespace {

using google::protobuf::FieldDescriptor;

std::string TextOf(const google::protobuf::Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field->has_presence() && !reflection.HasField(message, field)) return "";
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_ENUM:
      return NameOf(*field->enum_type(), reflection.GetEnumValue(message, field));
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.GetBool(message, field) ? "true" : "false";
    case FieldDescriptor::CPPTYPE_UINT32:
      return std::to_string(reflection.GetUInt32(message, field));
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(reflection.GetUInt64(message, field));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return fmt::format("{}", reflection.GetDouble(message, field));
    case FieldDescriptor::CPPTYPE_INT32:
      return std::to_string(reflection.GetInt32(message, field));
    case FieldDescriptor::CPPTYPE_INT64:
      return std::to_string(reflection.GetInt64(message, field));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return fmt::format("{}", reflection.GetFloat(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return reflection.GetString(message, field);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
  }
  return "";
}

// Whether it has other streams than its strategy takes by itself.
bool HasChosenStreams(const v1::Measurement& m) {
  return m.has_streams() && !m.has_tuning() && m.experiment() != v1::EXPERIMENT_ADVISE &&
         m.streams() != (UsesRing(m) ? std::min(m.jobs(), kDefaultRing) : m.jobs());
}

}  // namespace

std::vector<std::string> SingleFields(const google::protobuf::Descriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) {
    if (!type.field(i)->is_repeated() && type.field(i)->message_type() == nullptr)
      names.emplace_back(type.field(i)->name());
  }
  return names;
}

std::string FieldText(const google::protobuf::Message& message, const std::string& field) {
  return TextOf(message, message.GetDescriptor()->FindFieldByName(field));
}

bool IsNamedBy(const v1::Measurement& measurement, const v1::Finding& finding) {
  return std::ranges::all_of(finding.subject(), [&](const auto& part) {
    const FieldDescriptor* field = v1::Measurement::descriptor()->FindFieldByName(part.first);
    return field != nullptr && !field->is_repeated() && TextOf(measurement, field) == part.second;
  });
}

std::string CaseKey(const v1::Measurement& measurement) {
  const google::protobuf::Descriptor& type = *v1::Measurement::descriptor();
  std::string key;
  for (int i = 0; i < type.field_count(); ++i) {
    const int number = type.field(i)->number();
    if (number < v1::Measurement::kExperimentFieldNumber ||
        number >= v1::Measurement::kStatusFieldNumber)
      continue;
    if (number == v1::Measurement::kExperimentFieldNumber && measurement.has_direction()) continue;
    if (number == v1::Measurement::kShapeFieldNumber && !IsOblong(measurement)) continue;
    // Absent fields are left out, so that a field added later does not change stored keys.
    const std::string text = TextOf(measurement, type.field(i));
    if (!text.empty()) key += fmt::format("{}={} ", number, text);
  }
  return key;
}

std::string DescribeCase(const v1::Measurement& m) {
  std::vector<std::string> words;
  if (m.has_workload()) words.push_back(NameOf(m.workload()));
  if (m.has_dtype()) words.push_back(NameOf(m.dtype()));
  if (IsOblong(m)) words.push_back(m.shape());
  if (m.has_strategy()) words.push_back(NameOf(m.strategy()));
  if (m.has_fix()) words.push_back(m.fix() == v1::FIX_NONE ? "unchanged" : NameOf(m.fix()));
  if (m.profiled()) words.emplace_back("profiled");
  if (m.outside_loop()) words.emplace_back("outside the loop");
  if (m.has_phase()) words.push_back(NameOf(m.phase()));
  if (m.has_direction()) words.push_back(NameOf(m.direction()));
  if (m.duplex()) words.emplace_back("duplex");
  if (m.has_memory()) words.push_back(NameOf(m.memory()));
  if (m.engine() > v1::ENGINE_COPY) words.push_back(NameOf(m.engine()));
  if (m.has_call() && m.clock() == v1::CLOCK_HOST) words.push_back(NameOf(m.call()));
  if (m.iterations() > 1) words.push_back(fmt::format("x{}", m.iterations()));
  if (m.allocation() == v1::ALLOCATION_EACH_CALL) words.emplace_back("allocating");
  if (m.allocation() > v1::ALLOCATION_EACH_CALL) words.push_back("into " + NameOf(m.allocation()));
  if (HasChosenStreams(m)) words.push_back("on " + Counted(m.streams(), "stream"));
  if (m.has_numa_node()) words.push_back(fmt::format("on node {}", m.numa_node()));
  if (m.has_peer_gpu())
    words.push_back(fmt::format("{} GPU {}", m.has_peer_access() ? "to" : "beside", m.peer_gpu()));
  if (m.has_peer_access()) words.emplace_back(m.peer_access() ? "direct" : "through the host");
  if (m.all_at_once()) words.emplace_back("beside all");
  if (m.has_tuning()) words.push_back(fmt::format("{}/{}", m.jobs(), m.streams()));
  if (m.chunked() && m.has_streams() && !m.has_tuning())
    words.push_back("in " + Counted(m.jobs(), "chunk"));
  if (m.has_kernel_seconds()) words.push_back("kernel " + FormatSeconds(m.kernel_seconds()));
  if (m.has_copies()) words.push_back(fmt::format("{} x", m.copies()));
  words.push_back(FormatBytes(PieceOf(m)));
  return absl::StrJoin(words, " ");
}

std::string StrategyOf(const v1::Measurement& m) {
  return NameOf(m.strategy()) + (m.memory() == v1::MEMORY_PAGEABLE ? " (pageable)" : "");
}

std::string SettingOf(const v1::Measurement& m) {
  if (m.strategy() == v1::STRATEGY_AHEAD) return "prefetching of the next batch";
  if (!m.has_streams()) return NameOf(m.strategy());
  const bool plain = m.strategy() == v1::STRATEGY_STREAMS;
  const bool cut = m.chunked() || m.has_tuning() || m.experiment() == v1::EXPERIMENT_ADVISE;
  return fmt::format("{}{} {}{}", plain ? "" : NameOf(m.strategy()) + " with ",
                     Counted(m.jobs(), cut ? "chunk" : "job"),
                     UsesRing(m) ? fmt::format("and a ring of {}", m.streams())
                                 : "on " + Counted(m.streams(), "stream"),
                     m.memory() == v1::MEMORY_PAGEABLE ? " from pageable memory" : "");
}

uint64_t PieceOf(const v1::Measurement& m) { return m.bytes() / std::max(m.copies(), 1U); }

bool UsesRing(const v1::Measurement& m) {
  return m.strategy() == v1::STRATEGY_LANES || m.strategy() == v1::STRATEGY_GRAPH;
}

bool IsMeasured(const v1::Measurement& measurement) {
  return measurement.status() == v1::MEASUREMENT_STATUS_OK && measurement.median_seconds() > 0;
}

std::vector<const v1::Measurement*> FinalMeasurements(
    const google::protobuf::RepeatedPtrField<v1::Measurement>& measurements) {
  std::set<std::pair<uint32_t, std::string>> replaced;
  for (const v1::Measurement& m : measurements) {
    if (m.remeasured()) replaced.emplace(m.gpu(), CaseKey(m));
  }
  std::vector<const v1::Measurement*> kept;
  for (const v1::Measurement& m : measurements) {
    if (replaced.empty() || m.remeasured() || !replaced.contains({m.gpu(), CaseKey(m)}))
      kept.push_back(&m);
  }
  return kept;
}

}  // namespace gpuferry
