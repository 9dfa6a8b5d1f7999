#include <stdlib.h>

#include "environment/secrets.h"
#include "unit.h"

/* A | stands for the NUL between two words. Without `expected`, nothing is masked. */
static const struct {
    const char *command, *expected;
} cases[] = {
    {"a|--token|X|in", "a|--token|***|in"},
    {"a|--api-key=X Y|-v", "a|--api-key=***|-v"},
    {"a|-password|X Y;|in", "a|-password|***|in"},
    {"a|--password|1234|--token|-X1", "a|--password|***|--token|***"},
    {"a|--token||in", "a|--token|***|in"},
    {"a|--secret|TOKEN=X Y|in", "a|--secret|***|in"},
    {"env|HF_TOKEN=X|PGPASSWORD=X Y|a", "env|HF_TOKEN=***|PGPASSWORD=***|a"},
    {"a|AWS_SECRET_ACCESS_KEY=X|API_KEY_2=1", "a|AWS_SECRET_ACCESS_KEY=***|API_KEY_2=***"},
    {"a|--apiKey|X|--APIKEY=X|-Ddb.password=X", "a|--apiKey|***|--APIKEY=***|-Ddb.password=***"},
    {"a|--env=HF_TOKEN=X|+wandb.key=X", "a|--env=HF_TOKEN=***|+wandb.key=***"},
    {"a|--token-value|X|KEY_ID=123456789", "a|--token-value|***|KEY_ID=***"},
    {"a|--auth-tokens|X,Y|max_tokens=-1", "a|--auth-tokens|***|max_tokens=-1"},
    {"sh|-c|HF_TOKEN=X a --key X in", "sh|-c|HF_TOKEN=*** a --key *** in"},
    {"sh|-ec|export KEY='X Y'; a --token \"X \\\" Y\" in",
     "sh|-ec|export KEY=***; a --token *** in"},
    {"sh|-c|a --token \\\n X\\ Y in", "sh|-c|a --token \\\n *** in"},
    {"sh|-c|a 'KEY=X Y' in", "sh|-c|a 'KEY=***' in"},
    {"sh|-c|a --token 'X Y", "sh|-c|a --token ***"},
    {"python|-c|login(token=\"X\"); key = 'X'", "python|-c|login(token=***); key = '***'"},
    {"a|{\"api_key\": \"X Y\", \"n\": 1}", "a|{\"api_key\": \"***\", \"n\": 1}"},
    {"a|X-Api-Key: X|Authorization: Bearer X", "a|X-Api-Key: ***|Authorization: Bearer ***"},
    {"a|-H|Authorization: Basic X|-H|authorization: token X",
     "a|-H|Authorization: Basic ***|-H|authorization: token ***"},
    {"a|Authorization: X1|{\"Authorization\": \"Basic X\"}",
     "a|Authorization: ***|{\"Authorization\": \"***\"}"},
    {"a|{\"api_keys\":[\"X\",\"Y\"]}", "a|{\"api_keys\":[***]}"},
    {"a|[\"--token\", \"X\", \"in\"]", "a|[\"--token\", \"***\", \"in\"]"},
    {"a|--api-keys|X|Y|-v|in", "a|--api-keys|***|***|-v|in"},
    {"a|https://me:X@host/a@b", "a|https://***@host/a@b"},
    {"a|--from=git+https://X@host|s3://X:X/Y@b/c", "a|--from=git+https://***@host|s3://***@b/c"},
    {"a|redis://:X@Y@host:1", "a|redis://***@host:1"},
    {"a|http://host/?n=1&token=X&m=2", "a|http://host/?n=1&token=***&m=2"},
    {"a --token X --key=X;Y in", "a --token *** --key=*** in"},
    {"a|--max-tokens|50|--tokenizer|gpt2|--keyframe=3|--monkey|x", NULL},
    {"a|--key-dim|64|--eos_token_id=2|num_key_value_heads=8", NULL},
    {"a|--token-file|/run/t|KEY_PATH=k|--password-stdin|in", NULL},
    {"a|--use-token|--verbose|--key|-v|--no-token|in|--token", NULL},
    {"a|key|in|my-token|in|KEY=|in", NULL},
    {"a|http://host:80/a@b|http://[::1]/a@b|me@host:a|file:///a@b", NULL},
    {"python|-c|print(key==1)", NULL},
    {"", NULL},
};

static char *masked(const char *command, char between_words)
{
    struct buffer words = {0}, out = {0};
    for (const char *at = command; *at; at++)
        buffer_append(&words, *at == '|' ? &between_words : at, 1);
    secrets_mask(&out, span_of_buffer(&words));
    for (size_t at = 0; at < out.size; at++)
        if (!out.data[at])
            out.data[at] = '|';
    buffer_free(&words);
    buffer_string(&out);
    return out.data;
}

START_TEST(secrets_are_masked_and_nothing_else)
{
    char *text = masked(cases[_i].command, '\0');
    ck_assert_str_eq(text, cases[_i].expected ? cases[_i].expected : cases[_i].command);
    free(text);
}

START_TEST(a_reader_masks_no_more_than_the_writer_did)
{
    char *logged = masked(cases[_i].command, '\0');
    char *read = masked(logged, ' ');
    for (char *bar; (bar = strchr(logged, '|'));)
        *bar = ' ';
    ck_assert_str_eq(read, logged);
    free(logged);
    free(read);
}

START_TEST(any_text_keeps_its_words)
{
    static const char *const pieces[] = {"|",  " ",   "=",     ":",      "\"",    "'",
                                         "\\", "://", "@",     "?",      "-c",    "1",
                                         ";",  "key", "--key", "Bearer", "key_id"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char command[128], *end = command;
        for (int i = 0; i < 12; i++)
            end = stpcpy(end, pieces[rand_r(&seed) % COUNT(pieces)]);
        char *text = masked(command, '\0');
        int lost_words = 0;
        for (const char *at = command; *at; at++)
            lost_words += *at == '|';
        for (const char *at = text; *at; at++)
            lost_words -= *at == '|';
        ck_assert_msg(!lost_words, "%s became %s", command, text);
        free(text);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, secrets_are_masked_and_nothing_else, 0, COUNT(cases));
    tcase_add_loop_test(tests, a_reader_masks_no_more_than_the_writer_did, 0, COUNT(cases));
    tcase_add_test(tests, any_text_keeps_its_words);
}
