#include "lib/saved/fast_json.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/charconv.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/util/time_util.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include "lib/base/text.h"

namespace gpuferry::saved {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedOutputStream;

// Within FromJson's limit.
constexpr size_t kDeepest = 24;
constexpr size_t kMostFields = 128;
// Repeated keys are found by a linear search.
constexpr size_t kMostMapEntries = 64;
// A length is written last, so it gets room for any value, as a varint with leading zeros.
constexpr size_t kLengthBytes = 4;
constexpr size_t kLongestMessage = size_t{1} << (7 * kLengthBytes);

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2 };

bool IsUtf8(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; }) ||
         CleanUtf8(text) == text;
}

template <typename Integer>
std::optional<uint64_t> ToInteger(std::string_view text) {
  Integer value = 0;
  const char* first = text.data();
  const char* end = first + text.size();
  const auto [stop, error] = std::from_chars(first, end, value);
  if (error != std::errc() || stop != end || (text.size() > 1 && text[0] == '0')) return {};
  return static_cast<uint64_t>(value);
}

std::optional<double> ToDouble(std::string_view number) {
  double value = 0;
  const char* first = number.data();
  const char* end = first + number.size();
#ifdef __cpp_lib_to_chars
  const auto [stop, error] = std::from_chars(first, end, value);
#else
  const auto [stop, error] = absl::from_chars(first, end, value);
#endif
  // Protobuf reads a whole number as an integer, which may not fit a double and has no -0.
  const bool doubtful = std::abs(value) >= 0x1p53 || (value == 0 && std::signbit(value));
  if (error != std::errc() || stop != end ||
      (doubtful && number.find_first_of(".eE") == std::string_view::npos))
    return {};
  return value;
}

}  // namespace

struct FastJsonParser::Field {
  FieldDescriptor::Type type;
  uint32_t number;
  bool repeated;
  bool map;
  // The same for the fields of one oneof, since only one of them may be given.
  size_t slot;
  const Schema* message;
  absl::flat_hash_map<std::string, int> enum_values;
};

struct FastJsonParser::Schema {
  // Protobuf's well-known types have JSON forms of their own.
  enum { kPlain, kTimestamp, kUnsupported } form = kPlain;
  std::vector<Field> fields;
  absl::flat_hash_map<std::string, const Field*> by_name;
};

// Writes RapidJSON's events in protobuf's wire format, which generated code parses much faster than
// reflection could set the fields. A handler that returns false stops the parser.
class FastJsonParser::Transcoder {
 public:
  Transcoder(const Schema& root, size_t json_bytes) : root_(root) { wire_.reserve(json_bytes / 2); }

  const std::string& wire() const { return wire_; }

  // Numbers come to RawNumber instead.
  static bool Int(int /*value*/) { return false; }
  static bool Uint(unsigned /*value*/) { return false; }
  static bool Int64(int64_t /*value*/) { return false; }
  static bool Uint64(uint64_t /*value*/) { return false; }
  static bool Double(double /*value*/) { return false; }

  bool StartObject() {
    if (open_.empty()) return Push({.kind = kMessage, .schema = &root_});
    if (field_ == nullptr) return Push({.kind = kUnknown});
    const Schema* schema = field_->message;
    if (schema == nullptr || schema->form != Schema::kPlain) return false;
    if (field_->map) {
      return schema->fields[0].type == FieldDescriptor::TYPE_STRING &&
             Push({.kind = kMap, .field = field_, .first_key = map_keys_.size()});
    }
    return TakesOneValue() && Push({.kind = kMessage, .schema = schema, .start = Begin(*field_)});
  }

  bool EndObject(rapidjson::SizeType /*members*/) {
    const Container& object = open_.back();
    if (object.start != 0) End(object.start);
    if (object.kind == kMap) map_keys_.resize(object.first_key);
    return Pop();
  }

  bool StartArray() {
    if (open_.empty()) return false;
    if (field_ == nullptr) return Push({.kind = kUnknown});
    return field_->repeated && !field_->map && open_.back().kind == kMessage &&
           Push({.kind = kList, .field = field_});
  }

  bool EndArray(rapidjson::SizeType /*elements*/) { return Pop(); }

  bool Key(const char* characters, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view key(characters, size);
    Container& object = open_.back();
    if (key.empty()) return false;
    if (object.kind == kMap) return StartMapEntry(object, key);
    field_ = nullptr;
    if (object.kind == kUnknown) return IsUtf8(key);
    const auto found = object.schema->by_name.find(absl::string_view(characters, size));
    if (found == object.schema->by_name.end()) return IsUtf8(key);
    field_ = found->second;
    if (object.given[field_->slot]) return false;
    object.given[field_->slot] = true;
    return true;
  }

  bool Null() { return !open_.empty() && field_ == nullptr; }

  bool Bool(bool value) {
    if (field_ == nullptr) return !open_.empty();
    return TakesOneValue() && field_->type == FieldDescriptor::TYPE_BOOL && PutVarint(value);
  }

  bool RawNumber(const char* characters, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view number(characters, size);
    if (field_ == nullptr) return !open_.empty() && ToDouble(number).has_value();
    if (!TakesOneValue()) return false;
    if (field_->type != FieldDescriptor::TYPE_DOUBLE) return PutInteger(number);
    const std::optional<double> value = ToDouble(number);
    if (!value) return false;
    std::array<uint8_t, 16> bytes{};
    uint8_t* end = CodedOutputStream::WriteTagToArray(field_->number << 3 | kFixed64, bytes.data());
    Append(bytes.data(),
           CodedOutputStream::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(*value), end));
    return true;
  }

  bool String(const char* characters, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(characters, size);
    if (field_ == nullptr) return !open_.empty() && IsUtf8(text);
    if (!TakesOneValue()) return false;
    switch (field_->type) {
      case FieldDescriptor::TYPE_STRING:
        return IsUtf8(text) && PutBytes(*field_, text);
      case FieldDescriptor::TYPE_ENUM: {
        const auto found = field_->enum_values.find(absl::string_view(characters, size));
        return found != field_->enum_values.end() && PutVarint(found->second);
      }
      case FieldDescriptor::TYPE_MESSAGE:
        return field_->message->form == Schema::kTimestamp && PutTimestamp(std::string(text));
      default:
        return PutInteger(text);
    }
  }

 private:
  enum Kind { kMessage, kMap, kList, kUnknown };

  struct Container {
    Kind kind;
    const Schema* schema = nullptr;
    const Field* field = nullptr;
    // Where the bytes of the message, or of the map's latest entry, start. 0 if they need no
    // length.
    size_t start = 0;
    size_t first_key = 0;
    std::bitset<kMostFields> given;
  };

  bool Push(const Container& container) {
    open_.push_back(container);
    return open_.size() <= kDeepest;
  }

  bool Pop() {
    open_.pop_back();
    field_ = open_.empty() ? nullptr : open_.back().field;
    return true;
  }

  bool TakesOneValue() const { return !field_->repeated || open_.back().kind == kList; }

  bool StartMapEntry(Container& map, std::string_view key) {
    if (map_keys_.size() >= kMostMapEntries || !IsUtf8(key) ||
        std::find(map_keys_.begin() + map.first_key, map_keys_.end(), key) != map_keys_.end())
      return false;
    map_keys_.push_back(key);
    if (map.start != 0) End(map.start);
    map.start = Begin(*map.field);
    field_ = &map.field->message->fields[1];
    return PutBytes(map.field->message->fields[0], key);
  }

  bool PutInteger(std::string_view text) {
    switch (field_->type) {
      case FieldDescriptor::TYPE_UINT32:
        return PutVarint(ToInteger<uint32_t>(text));
      case FieldDescriptor::TYPE_UINT64:
        return PutVarint(ToInteger<uint64_t>(text));
      case FieldDescriptor::TYPE_INT32:
        return PutVarint(ToInteger<int32_t>(text));
      case FieldDescriptor::TYPE_INT64:
        return PutVarint(ToInteger<int64_t>(text));
      default:
        return false;
    }
  }

  bool PutTimestamp(const std::string& text) {
    using google::protobuf::util::TimeUtil;
    google::protobuf::Timestamp time;
    return TimeUtil::FromString(text, &time) && TimeUtil::ToString(time) == text &&
           PutBytes(*field_, time.SerializeAsString());
  }

  bool PutVarint(std::optional<uint64_t> value) {
    if (value) PutTagged(field_->number << 3 | kVarint, *value);
    return value.has_value();
  }

  bool PutBytes(const Field& field, std::string_view bytes) {
    PutTagged(field.number << 3 | kDelimited, bytes.size());
    wire_ += bytes;
    return true;
  }

  void PutTagged(uint32_t tag, uint64_t value) {
    std::array<uint8_t, 16> bytes{};
    uint8_t* end = CodedOutputStream::WriteTagToArray(tag, bytes.data());
    Append(bytes.data(), CodedOutputStream::WriteVarint64ToArray(value, end));
  }

  void Append(const uint8_t* first, const uint8_t* end) {
    wire_.append(reinterpret_cast<const char*>(first), end - first);
  }

  size_t Begin(const Field& field) {
    PutTagged(field.number << 3 | kDelimited, kLongestMessage - 1);
    return wire_.size();
  }

  void End(size_t start) {
    size_t length = wire_.size() - start;
    for (size_t at = start - kLengthBytes; at < start; ++at, length >>= 7)
      wire_[at] = static_cast<char>((length & 0x7F) | (at + 1 < start ? 0x80 : 0));
  }

  const Schema& root_;
  std::string wire_;
  std::vector<Container> open_;
  std::vector<std::string_view> map_keys_;
  // What the next value is for. Null if that is unknown.
  const Field* field_ = nullptr;
};

FastJsonParser::FastJsonParser(const google::protobuf::Descriptor& type) : root_(SchemaOf(type)) {}

FastJsonParser::~FastJsonParser() = default;

const FastJsonParser::Schema* FastJsonParser::SchemaOf(const google::protobuf::Descriptor& type) {
  std::unique_ptr<Schema>& schema = schemas_[&type];
  if (schema != nullptr) return schema.get();
  schema = std::make_unique<Schema>();
  if (type.file()->package() == "google.protobuf" || type.field_count() > int{kMostFields}) {
    const bool timestamp = &type == google::protobuf::Timestamp::descriptor();
    schema->form = timestamp ? Schema::kTimestamp : Schema::kUnsupported;
    return schema.get();
  }
  schema->fields.resize(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& declared = *type.field(i);
    const google::protobuf::OneofDescriptor* oneof = declared.containing_oneof();
    Field& field = schema->fields[i] = {
        .type = declared.type(),
        .number = static_cast<uint32_t>(declared.number()),
        .repeated = declared.is_repeated(),
        .map = declared.is_map(),
        .slot = static_cast<size_t>(oneof != nullptr ? oneof->field(0)->index() : i),
        .message =
            declared.message_type() != nullptr ? SchemaOf(*declared.message_type()) : nullptr};
    if (const google::protobuf::EnumDescriptor* names = declared.enum_type()) {
      for (int j = 0; j < names->value_count(); ++j)
        field.enum_values[names->value(j)->name()] = names->value(j)->number();
    }
    schema->by_name[declared.name()] = &field;
    schema->by_name[declared.json_name()] = &field;
  }
  return schema.get();
}

bool FastJsonParser::Parse(std::string_view json, google::protobuf::Message& message) const {
  if (root_->form != Schema::kPlain) return false;
  // RapidJSON unescapes strings in place.
  std::string text(json);
  rapidjson::InsituStringStream stream(text.data());
  Transcoder transcoder(*root_, json.size());
  // Its own conversion of numbers can be wrong in the last digit.
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
  return !rapidjson::Reader().Parse<kFlags>(stream, transcoder).IsError() &&
         stream.Tell() == json.size() && transcoder.wire().size() < kLongestMessage &&
         message.ParseFromString(transcoder.wire());
}

}  // namespace gpuferry::saved
