// A message's fields by reflection, so that storing, exporting and comparing need no change
// when an experiment adds one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry {

// The buffers in the ring of lanes and graph, unless a spec says otherwise.
inline constexpr uint32_t kDefaultRing = 4;

// The names of the fields that hold a single value, in the proto's order.
std::vector<std::string> SingleFields(const google::protobuf::Descriptor& type);

// A field spelled as the flags are; empty if it is absent.
std::string FieldText(const google::protobuf::Message& message, const std::string& field);

// Equal for two measurements of the same case, whatever their GPU, run and results. A copy is
// the same case in any experiment.
std::string CaseKey(const v1::Measurement& measurement);

// The case in a few words, such as "h2d pinned 64 MiB".
std::string DescribeCase(const v1::Measurement& measurement);
// Whether each key of the finding's subject is a field that has that value.
bool IsNamedBy(const v1::Measurement& measurement, const v1::Finding& finding);
// For an overlap strategy: "lanes" or "lanes (pageable)"; "lanes with 16 chunks and a ring of 4".
std::string StrategyOf(const v1::Measurement& measurement);
std::string SettingOf(const v1::Measurement& measurement);

// The bytes in one copy of a batch. Outside a batch, all the bytes.
uint64_t PieceOf(const v1::Measurement& measurement);

// Whether its `streams` counts the buffers of a ring.
bool UsesRing(const v1::Measurement& measurement);

// Whether the measurement has figures.
bool IsMeasured(const v1::Measurement& measurement);

// All but those that a `remeasured` one replaces.
std::vector<const v1::Measurement*> FinalMeasurements(
    const google::protobuf::RepeatedPtrField<v1::Measurement>& measurements);

}  // namespace gpuferry
