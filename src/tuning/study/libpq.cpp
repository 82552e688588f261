#include "tuning/study/libpq.h"

#include <dlfcn.h>

#include "base/error.h"
#include "machine/os/environment.h"

namespace inspan {

Libpq load_libpq() {
  void* library = dlopen("libpq.so.5", RTLD_NOW);
  const auto conda = lookup(current_environment(), "CONDA_PREFIX");
  if (library == nullptr && conda) library = dlopen((*conda + "/lib/libpq.so.5").c_str(), RTLD_NOW);
  if (library == nullptr) {
    throw Error(
        "PostgreSQL needs its client library, libpq.so.5, which cannot be loaded: {}\n"
        "install libpq with conda or the system's packages, or add its folder to LD_LIBRARY_PATH",
        dlerror());
  }
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) throw Error("libpq.so.5 has no function {}", name);
  };
  Libpq pq{};
  find(pq.parse_options, "PQconninfoParse");
  find(pq.free_options, "PQconninfoFree");
  find(pq.connect, "PQconnectdbParams");
  find(pq.ping, "PQpingParams");
  find(pq.finish, "PQfinish");
  find(pq.status, "PQstatus");
  find(pq.error_message, "PQerrorMessage");
  find(pq.set_notice_processor, "PQsetNoticeProcessor");
  find(pq.socket, "PQsocket");
  find(pq.send_script, "PQsendQuery");
  find(pq.send_query, "PQsendQueryParams");
  find(pq.consume_input, "PQconsumeInput");
  find(pq.is_busy, "PQisBusy");
  find(pq.next_result, "PQgetResult");
  find(pq.error_field, "PQresultErrorField");
  find(pq.result_status, "PQresultStatus");
  find(pq.row_count, "PQntuples");
  find(pq.column_count, "PQnfields");
  find(pq.column_type, "PQftype");
  find(pq.is_null, "PQgetisnull");
  find(pq.value, "PQgetvalue");
  find(pq.clear, "PQclear");
  return pq;
}

}  // namespace inspan
