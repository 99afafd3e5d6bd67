#include "tools/io/other_program.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "tools/io/files.hpp"

namespace deepnet::tools {

ProgramOutput run_other_program(std::vector<std::string> arguments, std::string_view input,
                                const char* if_missing, bool speaks) {
  // Files in memory, since pipes could fill while each side waits for the other.
  std::array streams{File::in_memory("input"), File::in_memory("output"), File::in_memory("errors")};
  streams[0].write(input);
  lseek(streams[0].descriptor(), 0, SEEK_SET);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < (speaks ? 2 : 3); ++number)
    posix_spawn_file_actions_adddup2(&actions, streams.at(number).descriptor(), number);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require(failure != ENOENT, "{}", if_missing);
  require(failure == 0, "cannot run {}: {}", arguments[0], std::generic_category().message(failure));

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const auto whole = [](const File& file) {
    std::string text(file.size(), '\0');
    file.read_at(0, text.data(), length(text));
    return text;
  };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, whole(streams[1]), whole(streams[2])};
}

}  // namespace deepnet::tools
