// What a worker calls, and what it is told meanwhile.

#include <emscripten/emscripten.h>

#include "tools/lab/session.hpp"

EM_JS_DEPS(strings, "$UTF8ToString");
EM_JS(void, post_event, (const char* json), { Module.onEvent(JSON.parse(UTF8ToString(json))); })

/// Takes and gives JSON. The reply lasts until the next call.
extern "C" EMSCRIPTEN_KEEPALIVE const char* deepnet_request(const char* request) {
  static deepnet::lab::Session session(
      [](const deepnet::Json& event) { post_event(deepnet::to_text(event).c_str()); });
  static std::string reply;
  reply = deepnet::to_text(session.answer(request));
  return reply.c_str();
}
