// In place of the files that call libarchive, ICU, SentencePiece and Python. The lab trains on toy tasks, and
// reads only the logs that it has written.

#include "tools/data/vocabulary.hpp"
#include "tools/io/decoder.hpp"
#include "tools/io/python_helper.hpp"

namespace deepnet::tools {
namespace {

[[noreturn]] void refuse_text() { fail<UsageError>("the lab trains on toy tasks; text needs the program"); }

}  // namespace

ByteSource decompressed(File file) { return plain_bytes(std::move(file)); }

TextSource decoded(ByteSource bytes) {
  return [bytes = std::move(bytes)](std::string& text) {
    const std::string_view more = bytes();
    text += more;
    return !more.empty();
  };
}

bool has_python_helper() { return false; }
Json ask_python(const Json& /*request*/, std::initializer_list<std::string_view> /*attachments*/) {
  refuse_text();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
Vocabulary Vocabulary::of_pieces(std::string /*model*/, const std::string& /*origin*/) { refuse_text(); }
Vocabulary Vocabulary::of_pieces(const Path& /*model_file*/) { refuse_text(); }
Vocabulary Vocabulary::learn(const WordCounts& /*counts*/, const Learning& /*learning*/) { refuse_text(); }
std::string Vocabulary::to_share() const { return stored_; }

}  // namespace deepnet::tools
