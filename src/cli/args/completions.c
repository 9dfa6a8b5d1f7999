/* Completion scripts for bash and zsh. */
#include "help.h"

static bool takes(const struct flag *flag, const char *value)
{
    return flag->value && strcmp(flag->value, value) == 0;
}

static bool has_choices(const struct flag *flag)
{
    return flag->value && strchr(flag->value, '|');
}

static void print_choices(const struct flag *flag)
{
    for (const char *at = flag->value; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
}

static void print_global_flags(void)
{
    for (const struct flag *flag = global_flags; flag->name; flag++)
        printf(" --%s", flag->name);
}

static void print_bash_verb(const struct verb *verb)
{
    const char *operands = verb->takes_command ? "command" : verb->operands ? "file" : "none";
    printf("    %s)\n        operands=%s flags=(\n", verb->name, operands);
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++) {
        printf("            [--%s]='%s", flag->name,
               flag->value && !flag->value_optional ? "=" : "");
        if (has_choices(flag))
            print_choices(flag);
        else if (takes(flag, "DIR") || takes(flag, "FILE"))
            fputs(flag->value, stdout);
        puts("'");
    }
    puts("        ) ;;");
}

/* The part of the bash script that is the same for all verbs. It looks for `=` as a word, because
 * bash splits --flag=value into three words. */
static const char bash_body[] =
    "    esac\n"
    "    local i flag=\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        case ${COMP_WORDS[i]} in\n"
    "        =) flag=${COMP_WORDS[i - 1]} ;;\n"
    "        --) flag=; ((i++)); break ;;\n"
    "        -*) flag=; [[ ${flags[${COMP_WORDS[i]}]-} == =* ]] && flag=${COMP_WORDS[i]} ;;\n"
    "        *) [[ $flag || $operands != command ]] || break; flag= ;;\n"
    "        esac\n"
    "    done\n"
    "    [[ $word == = ]] && flag=${COMP_WORDS[COMP_CWORD - 1]} word=\n"
    "    local wanted=$operands\n"
    "    if [[ $flag ]]; then\n"
    "        wanted=${flags[$flag]-} wanted=${wanted#=}\n"
    "    elif [[ $word == -* && $i == \"$COMP_CWORD\" ]]; then\n"
    "        wanted=${!flags[*]}\n"
    "    elif [[ $operands == command ]]; then\n"
    "        if declare -F _command_offset >/dev/null; then _command_offset \"$i\"; return; fi\n"
    "        ((i == COMP_CWORD)) || wanted='file'\n"
    "    fi\n"
    "    case $wanted in\n"
    "    none) COMPREPLY=() ;;\n"
    "    command) mapfile -t COMPREPLY < <(compgen -c -- \"$word\") ;;\n"
    "    DIR) mapfile -t COMPREPLY < <(compgen -d -- \"$word\") ;;\n"
    "    file | FILE) mapfile -t COMPREPLY < <(compgen -f -- \"$word\") ;;\n"
    "    *) mapfile -t COMPREPLY < <(compgen -W \"$wanted\" -- \"$word\") ;;\n"
    "    esac\n"
    "}\n"
    "complete -o filenames -F _cuscribe cuscribe\n";

void help_print_bash_completion(const struct verb *const *verbs)
{
    fputs("# Bash completion for cuscribe. A flag that must have a value starts with = below.\n"
          "_cuscribe() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} operands=none\n"
          "    local -A flags=()\n"
          "    if ((COMP_CWORD == 1)); then\n"
          "        mapfile -t COMPREPLY < <(compgen -W '",
          stdout);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        printf("%s ", (*verb)->name);
    print_global_flags();
    puts("' -- \"$word\")\n        return\n    fi\n    case ${COMP_WORDS[1]} in");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_bash_verb(*verb);
    fputs(bash_body, stdout);
}

/* Prints the first sentence of `text`, escaped for a single-quoted argument of zsh's _arguments. */
static void print_zsh_summary(const char *text)
{
    for (; *text && strcmp(text, ".") != 0 && strncmp(text, ". ", 2) != 0; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_zsh_flag(const struct flag *flag)
{
    const char *joint = !flag->value ? "" : flag->value_optional ? "=-" : "=";
    if (flag_has_letter(flag))
        printf(" \\\n        {-%c%s,--%s%s}'[", flag->id, flag->value ? "+" : "", flag->name,
               joint);
    else
        printf(" \\\n        '--%s%s[", flag->name, joint);
    print_zsh_summary(flag->help);
    putchar(']');
    if (flag->value) {
        fputs(flag->value_optional ? "::" : ":", stdout);
        print_zsh_summary(flag->value);
        putchar(':');
    }
    if (has_choices(flag)) {
        putchar('(');
        print_choices(flag);
        putchar(')');
    }
    printf("%s'", takes(flag, "DIR") ? "_files -/" : takes(flag, "FILE") ? "_files" : "");
}

static void print_zsh_verb(const struct verb *verb)
{
    printf("    %s) _arguments -S", verb->name);
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++)
        print_zsh_flag(flag);
    if (verb->takes_command)
        fputs(" \\\n        '(-)1:program:_command_names -e' '*::argument:_normal'", stdout);
    else if (verb->operands)
        fputs(" \\\n        '*:log:_files'", stdout);
    puts(" ;;");
}

void help_print_zsh_completion(const struct verb *const *verbs)
{
    puts("#compdef cuscribe\n_cuscribe() {\n    if ((CURRENT == 2)); then\n        local -a "
         "verbs=(");
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        printf("            '%s:", (*verb)->name);
        print_zsh_summary((*verb)->summary);
        puts("'");
    }
    fputs("        )\n        _describe verb verbs || compadd --", stdout);
    print_global_flags();
    puts("\n        return\n    fi\n    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_zsh_verb(*verb);
    puts("    esac\n}\n"
         "# Loaded from fpath, this file is itself the function; sourced, it only defines it.\n"
         "if [[ $funcstack[1] == _cuscribe ]]; then _cuscribe \"$@\"; else compdef _cuscribe "
         "cuscribe; fi");
}
