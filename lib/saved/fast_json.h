// Protobuf's own JSON parser is too slow for a fleet's files. This one takes the JSON that gpuferry
// writes, in any layout, and leaves every unusual form and every error message to that parser.
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <memory>
#include <string_view>

namespace gpuferry::saved {

// Safe to use from several threads.
class FastJsonParser {
 public:
  explicit FastJsonParser(const google::protobuf::Descriptor& type);
  ~FastJsonParser();

  // If true, `message` is what FromJson gives when it ignores unknown fields. If false, the text
  // may still be valid, and `message` is unspecified.
  bool Parse(std::string_view json, google::protobuf::Message& message) const;

 private:
  struct Field;
  struct Schema;
  class Transcoder;

  const Schema* SchemaOf(const google::protobuf::Descriptor& type);

  std::map<const google::protobuf::Descriptor*, std::unique_ptr<Schema>> schemas_;
  const Schema* root_;
};

}  // namespace gpuferry::saved
