#pragma once

#include <libpq-fe.h>

namespace inspan {

// PostgreSQL's client library. It is loaded only when a study needs it, since it and its own
// dependencies would slow every launch, and most machines do not have it.
struct Libpq {
  decltype(&PQconninfoParse) parse_options;
  decltype(&PQconninfoFree) free_options;
  decltype(&PQconnectdbParams) connect;
  decltype(&PQpingParams) ping;
  decltype(&PQfinish) finish;
  decltype(&PQstatus) status;
  decltype(&PQerrorMessage) error_message;
  decltype(&PQsetNoticeProcessor) set_notice_processor;
  decltype(&PQsocket) socket;
  decltype(&PQsendQuery) send_script;
  decltype(&PQsendQueryParams) send_query;
  decltype(&PQconsumeInput) consume_input;
  decltype(&PQisBusy) is_busy;
  decltype(&PQgetResult) next_result;
  decltype(&PQresultErrorField) error_field;
  decltype(&PQresultStatus) result_status;
  decltype(&PQntuples) row_count;
  decltype(&PQnfields) column_count;
  decltype(&PQftype) column_type;
  decltype(&PQgetisnull) is_null;
  decltype(&PQgetvalue) value;
  decltype(&PQclear) clear;
};

// Throws if it is not installed.
Libpq load_libpq();

}  // namespace inspan
