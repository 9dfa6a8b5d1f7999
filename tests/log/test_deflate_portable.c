/* Linked with deflate.c as it is compiled for hosts without SSE2. */
#include "test_deflate.c" // NOLINT(bugprone-suspicious-include)
