#include "symbols/signature.h"
#include "unit.h"

/* `wanted` has `NAME=TYPE;` for each parameter. */
static void expect(void (*read)(struct signature *, struct span), const char *text,
                   const char *wanted)
{
    struct signature signature = {0};
    struct buffer found = {0};
    for (size_t size = 0; size <= strlen(text); size++) { /* Any cut must be harmless. */
        signature_clear(&signature);
        read(&signature, (struct span){text, size});
    }
    VECTOR_EACH (each, &signature.parameters)
        buffer_printf(&found, "%s=%s;", each->name ? each->name : "", each->type);
    ck_assert_str_eq(buffer_string(&found), wanted);
    buffer_free(&found);
    signature_clear(&signature);
}

START_TEST(cxx_types_are_split_outside_brackets)
{
    expect(signature_read_cxx, "k()", "");
    expect(signature_read_cxx, "plain_name", "");
    expect(signature_read_cxx, "(anonymous namespace)::k(float const*, int)",
           "=float const*;=int;");
    expect(signature_read_cxx,
           "void k<4>(std::array<char*, 3ul>, f(int, int)::{lambda(int, int)#1}, A<((1)>(2)), 3>)",
           "=std::array<char*, 3ul>;=f(int, int)::{lambda(int, int)#1};=A<((1)>(2)), 3>;");
}

START_TEST(tritons_names_are_kept_unless_they_are_numbers)
{
    expect(signature_read_ttir,
           "tt.func public @k(%x: !tt.ptr<f16, 1> {a = 16 : i32, b} loc(\"x),\"(#loc)), %n: i32) "
           "attributes {",
           "x=!tt.ptr<f16, 1>;n=i32;");
    expect(signature_read_ttir, "tt.func public @k(%arg0: i64 loc(\"a.py\":5:0), %arg7: f32) {",
           "=i64;arg7=f32;");
    expect(signature_read_ttir, "tt.func public @k(%x: i32, nonsense) {", "");
}

START_TEST(a_pointer_tells_its_element)
{
    ck_assert_uint_eq(type_element_size(span_of("double const* restrict")), 8);
    ck_assert_uint_eq(type_element_size(span_of("!tt.ptr<bf16>")), 2);
    ck_assert_uint_eq(type_element_size(span_of("Row*")), 0);
    ck_assert_uint_eq(type_element_size(span_of("int")), 0);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, cxx_types_are_split_outside_brackets);
    tcase_add_test(tests, tritons_names_are_kept_unless_they_are_numbers);
    tcase_add_test(tests, a_pointer_tells_its_element);
}
