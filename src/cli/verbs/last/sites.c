#include "sites.h"

#include "cli/render/text.h"

enum { SITES_SHOWN = 3 };

void json_sites(struct json *json, const char *key, struct site_chain chain)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < chain.count; i++)
        json_name(json, NULL, chain.items[i].site);
    json_close(json, ']');
}

/* Toolkit lines count only in a chain that has no other kind. */
static bool is_telling(struct site_chain chain, size_t index)
{
    return !chain.items[index].is_toolkit || chain.items[sites_first_own(chain)].is_toolkit;
}

static void print_site(FILE *out, const char *lead, const struct device_site *site,
                       const struct device_site *inner)
{
    fputs(lead, out);
    print_readable(out, site->site, 0);
    if (inner) {
        fputs(" (in ", out);
        print_readable(out, inner->site, 0);
        putc(')', out);
    }
    fputs(site->source.size ? "    " : "", out);
    print_readable(out, site->source, 0);
    putc('\n', out);
}

void print_sites(FILE *out, struct site_chain chain, bool all)
{
    if (!chain.count)
        return;
    size_t first = all ? 0 : sites_first_own(chain), left = 0;
    print_site(out, "  at:     ", &chain.items[first], first ? chain.items : NULL);
    for (size_t i = first + 1; i < chain.count; i++)
        left += all || is_telling(chain, i);
    /* The last line shown is the outermost, which is the kernel's own. */
    for (size_t i = first + 1, shown = 1, skipped = 0; i < chain.count; i++) {
        if (!all && !is_telling(chain, i))
            continue;
        if (--left && !all && ++shown >= SITES_SHOWN)
            skipped++;
        else
            print_site(out, skipped ? "          ... inlined at " : "          inlined at ",
                       &chain.items[i], NULL);
    }
}

void print_sites_in_a_row(FILE *out, struct site_chain chain)
{
    for (size_t i = 0, shown = 0; i < chain.count; i++) {
        if (!is_telling(chain, i))
            continue;
        fputs(shown++ ? " from " : "", out);
        print_readable(out, chain.items[i].site, 0);
    }
}
