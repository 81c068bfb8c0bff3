// The fast parser against protobuf's own.
#include "lib/saved/fast_json.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <random>

#include "gpuferry/v1/run.pb.h"
#include "lib/model/json.h"
#include "tests/support/properties.h"

namespace gpuferry {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Random = std::mt19937_64;

const std::vector<std::string> kTexts = {"a",  "<b> & \"c\"\\", "\n\x7f", "é",
                                         "😀", "\u2028",        "[{'"};

// Each can take the place of a key or of a value.
// clang-format off
const std::vector<std::string> kTokens = {
    // Numbers.
    "0", "-0", "-0.0", "1", "-1", "01", "1.", "1.0", "1e2", "1E+2", "0.1", "4294967295",
    "4294967296", "9007199254740993", "18446744073709551615", "18446744073709551616", "1e308",
    "9e308", "1e999", "5e-324", "1e-400", "1e-99999999999", "2.2250738585072011e-308", "NaN", "0x10",
    // Numbers, names and times as strings.
    R"("7")", R"("07")", R"("+7")", R"(" 7")", R"("-7")", R"("1.5")", R"("1e2")", R"("NaN")",
    R"("true")", R"("VERDICT_FAIL")", R"("verdict_fail")", R"("CAUSE_OF_LATER")",
    R"("2026-01-01T00:00:00Z")", R"("2026-01-01T00:00:00.5Z")", R"("2026-01-01T01:00:00+01:00")",
    R"("2026-01-01 00:00:00Z")", R"("2026-02-30T00:00:00Z")", R"("0001-01-01T00:00:00Z")",
    R"("0000-01-01T00:00:00Z")", R"("1969-12-31T23:59:59.500Z")",
    // Keys.
    R"("")", R"("id")", R"("later")", R"("gpu")", R"("a")", R"("check")", R"("transfer")",
    R"("measurementCount")", R"("measurement_count")", R"("labels")", R"("throttling")", "bare",
    // Escapes and encodings.
    R"("\u0000")", R"("\uffff")", R"("\ud83d\ude00")", R"("\ud83d")", R"("\ude00")", R"("\/\b")",
    R"("\x")", "'a'", "\"\xFF\"", "\"\xED\xA0\x80\"", "\"\t\"", std::string(1, '\0'),
    // Other shapes.
    "null", "true", "[]", "{}", "[[]]", "[null]", "[{}]", R"(["a"])", R"([["a"]])", "[1,]",
    R"({"a":"b","a":"c"})", R"({"a":null})", R"({"a":1.5})", R"({"":1})", R"({"seconds":1})",
    R"({"check":{},"transfer":{}})", R"([{"key":"a","value":"b"}])",
    std::string(20, '[') + std::string(20, ']'), std::string(32, '[') + std::string(32, ']')};
// clang-format on

template <typename Item>
const Item& OneOf(const std::vector<Item>& items, Random& random) {
  return items[random() % items.size()];
}

void Fill(Message& message, Random& random);

void AddValue(Message& m, const FieldDescriptor* field, Random& random) {
  const google::protobuf::Reflection& r = *m.GetReflection();
  const auto put = [&](auto set, auto add, auto value) {
    (r.*(field->is_repeated() ? add : set))(&m, field, value);
  };
  using R = google::protobuf::Reflection;
  const uint64_t bits = random() >> random() % 64;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return Fill(field->is_repeated() ? *r.AddMessage(&m, field) : *r.MutableMessage(&m, field),
                  random);
    case FieldDescriptor::CPPTYPE_STRING:
      return field->is_repeated() ? r.AddString(&m, field, OneOf(kTexts, random))
                                  : r.SetString(&m, field, OneOf(kTexts, random));
    case FieldDescriptor::CPPTYPE_ENUM: {
      const auto& type = *field->enum_type();
      return put(&R::SetEnum, &R::AddEnum, type.value(static_cast<int>(bits % type.value_count())));
    }
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return put(&R::SetDouble, &R::AddDouble,
                 std::ldexp(std::normal_distribution()(random), 45 - static_cast<int>(bits % 140)));
    case FieldDescriptor::CPPTYPE_BOOL:
      return put(&R::SetBool, &R::AddBool, bits % 2 == 0);
    case FieldDescriptor::CPPTYPE_UINT32:
      return put(&R::SetUInt32, &R::AddUInt32, static_cast<uint32_t>(bits));
    case FieldDescriptor::CPPTYPE_UINT64:
      return put(&R::SetUInt64, &R::AddUInt64, bits);
    // Only in timestamps.
    case FieldDescriptor::CPPTYPE_INT32:
      return put(&R::SetInt32, &R::AddInt32, static_cast<int32_t>(bits % 1'000'000'000));
    case FieldDescriptor::CPPTYPE_INT64:
      return put(&R::SetInt64, &R::AddInt64, static_cast<int64_t>(bits % 4'000'000'000));
    default:
      ADD_FAILURE() << "teach this test and the fast parser " << field->full_name();
  }
}

// By reflection, so that a new field is covered too.
void Fill(Message& message, Random& random) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (!type.options().map_entry() && random() % 2 == 0) continue;
    AddValue(message, field, random);
    if (field->is_repeated() && random() % 2 == 0) AddValue(message, field, random);
  }
}

template <typename Type>
Type Made(Random& random) {
  Type filled;
  Fill(filled, random);
  // This merges a map's repeated keys.
  Type made;
  EXPECT_TRUE(made.ParseFromString(filled.SerializeAsString()));
  return made;
}

// Unlike a comparison of fields, this tells 0 from -0.
std::string BytesOf(const Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream out(&stream);
  out.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&out);
  out.Trim();
  return bytes;
}

std::string InCamelCase(const Message& message) {
  std::string json;
  EXPECT_TRUE(google::protobuf::util::MessageToJsonString(message, &json).ok());
  return json;
}

// Whether the fast parser took it.
template <typename Type>
bool ExpectAgreement(const std::string& json) {
  static const saved::FastJsonParser kParser(*Type::descriptor());
  Type fast;
  if (!kParser.Parse(json, fast)) return false;
  Type slow;
  EXPECT_EQ(FromJson(json, UnknownFields::kIgnore, slow), absl::OkStatus()) << json;
  EXPECT_TRUE(BytesOf(fast) == BytesOf(slow)) << json;
  return true;
}

template <typename Type>
void ExpectTaken(Random& random) {
  const auto made = Made<Type>(random);
  for (const std::string& json : {ToJson(made, JsonLayout::kIndented), InCamelCase(made)})
    EXPECT_TRUE(ExpectAgreement<Type>(json)) << json;
}

TEST(FastJson, TakesAllThatGpuferryWrites) {
  EXPECT_PROPERTY([](uint64_t seed) {
    Random random(seed);
    ExpectTaken<v1::Run>(random);
    ExpectTaken<v1::Event>(random);
  });
}

TEST(FastJson, TakesFieldsFromALaterRelease) {
  EXPECT_TRUE(ExpectAgreement<v1::Run>(
      R"({"later": {"id": [1, null, {"state": true}]}, "id": "r", "plan": {"later": "é"}})"));
}

TEST(FastJson, AgreesOnEveryTokenInEveryKindOfPlace) {
  const std::vector<std::string> places = {"@",
                                           "{} @",
                                           R"({@:"r"})",
                                           R"({@:1,@:1})",
                                           R"({"id":"r",@:"s"})",
                                           R"({"measurement_count":1,@:2})",
                                           R"({"id":@})",
                                           R"({"verdict":@})",
                                           R"({"simulated":@})",
                                           R"({"measurement_count":@})",
                                           R"({"last_sequence":@})",
                                           R"({"end_time":@})",
                                           R"({"spec":@})",
                                           R"({"findings":@})",
                                           R"({"findings":[@]})",
                                           R"({"later":@,"id":"r"})",
                                           R"({"later":{@:[@]}})",
                                           R"({"spec":{"check":{},@:{}}})",
                                           R"({"spec":{"labels":@}})",
                                           R"({"spec":{"labels":{@:@,"a":""}}})",
                                           R"({"spec":{"timeout_seconds":@}})",
                                           R"({"spec":{"gpus":@}})",
                                           R"({"spec":{"gpus":[@]}})",
                                           R"({"spec":{"transfer":{"sizes":[@,@]}}})",
                                           R"({"spec":{"transfer":{"directions":[@]}}})",
                                           R"({"findings":[{"values":{"a":@}}]})"};
  for (const std::string& place : places) {
    for (const std::string& token : kTokens) {
      std::string json;
      for (const char c : place) json += c == '@' ? token : std::string(1, c);
      ExpectAgreement<v1::Run>(json);
    }
  }
}

TEST(FastJson, AgreesOnDamagedRuns) {
  int taken = 0;
  EXPECT_PROPERTY([&](uint64_t seed) {
    Random random(seed);
    const std::string valid = InCamelCase(Made<v1::Run>(random));
    for (int trial = 0; trial < 50; ++trial) {
      std::string json = valid;
      const size_t start = json.find_last_of("{[:,", random() % json.size()) + 1;
      json.replace(start, json.find_first_of("{[:,]}", start) - start, OneOf(kTokens, random));
      taken += ExpectAgreement<v1::Run>(json);
      taken += ExpectAgreement<v1::Run>(Mangled(valid));
    }
  });
  EXPECT_GT(taken, 500);
}

}  // namespace
}  // namespace gpuferry
