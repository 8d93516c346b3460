#include "faults.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char *action, *calls, *match, *once, *say;
    size_t match_size;
    long number, nth;
    atomic_long seen;
} Rule;

static Rule rules[32];
static int rule_count, log_file = -1;
static atomic_bool lost, launched;
static _Atomic Matches last_launched;
static _Atomic uint64_t allocated;

static char *unhex(char *text) {
    size_t size = strlen(text) / 2;
    char *data = calloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        sscanf(text + 2 * i, "%2hhx", (unsigned char *)data + i);
    return data;
}

__attribute__((constructor)) static void read_rules(void) {
    const char *given = getenv("FAULT_RULES"), *log = getenv("FAULT_LOG");
    if (log && *log)
        log_file = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (!given || !*given)
        return;
    static char *text;
    text = strdup(given);
    for (char *rest = text, *line; (line = strsep(&rest, ";"));) {
        Rule *rule = &rules[rule_count++];
        rule->action = strsep(&line, ",");
        rule->number = atol(strsep(&line, ","));
        rule->nth = atol(strsep(&line, ","));
        rule->calls = unhex(strsep(&line, ","));
        rule->match_size = strcspn(line, ",") / 2;
        rule->match = unhex(strsep(&line, ","));
        rule->once = unhex(strsep(&line, ","));
        rule->say = unhex(line);
    }
}

uint64_t fault_setting(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

Matches fault_matches(const void *code, size_t size) {
    Matches found = 0;
    for (int i = 0; i < rule_count; i++)
        if (code && memmem(code, size, rules[i].match, rules[i].match_size))
            found |= 1u << i;
    return found;
}

void fault_launched(Matches kernel) {
    launched = true;
    last_launched = kernel;
}

Matches fault_last_launched(void) {
    return last_launched;
}

bool fault_lost(void) {
    return lost;
}

static bool fires(int index, const char *call, Matches kernel) {
    Rule *rule = &rules[index];
    char word[80];
    snprintf(word, sizeof word, " %s ", call);
    if (!strstr(rule->calls, word) || (rule->match_size && !(kernel >> index & 1)))
        return false;
    if (rule->nth && ++rule->seen != rule->nth)
        return false;
    if (!*rule->once)
        return true;
    int marker = open(rule->once, O_WRONLY | O_CREAT | O_EXCL, 0644);
    return marker >= 0 && !close(marker);
}

static Verdict apply(const Rule *rule) {
    fputs(rule->say, stdout);
    fflush(stdout);
#define IS(name) !strcmp(rule->action, name)
    while (IS("hang"))
        pause();
    if (IS("abort"))
        abort();
    if (IS("kill"))
        raise(SIGKILL);
    if (IS("segfault")) {
        static volatile int *volatile nowhere;
        *nowhere = 1;
    }
    if (IS("delay"))
        usleep(rule->number);
    if (IS("lose")) {
        lost = true;
        return (Verdict){LOSE, 0};
    }
    if (IS("error"))
        return (Verdict){FAIL, rule->number};
    return (Verdict){IS("skip") ? SKIP : IS("corrupt") ? CORRUPT : PROCEED, 0};
}

Verdict fault_decide(const char *call, Matches kernel, const char *detail) {
    if (log_file >= 0)
        dprintf(log_file, "%s%s%s\n", call, *detail ? " " : "", detail);
    Verdict verdict = {PROCEED, 0};
    for (int i = 0; i < rule_count; i++)
        if (fires(i, call, kernel) && verdict.action == PROCEED)
            verdict = apply(&rules[i]);
    return verdict;
}

bool fault_corrupts_readback(void) {
    for (int i = 0; launched && i < rule_count; i++)
        if (fires(i, "readback", last_launched))
            return apply(&rules[i]).action == CORRUPT;
    return false;
}

void fault_corrupt(void *data, size_t size) {
    uint32_t word = CORRUPTION;
    memcpy(data, &word, size < sizeof word ? size : sizeof word);
}

bool fault_reserve(uint64_t size) {
    uint64_t cap = fault_setting("FAULT_MEMORY_CAP");
    if ((allocated += size) <= cap || !cap)
        return true;
    allocated -= size;
    return false;
}

void fault_release(uint64_t size) {
    allocated -= size;
}

char *fault_misread(const char *source) {
    const char *old = getenv("FAULT_MISREAD"), *new = getenv("FAULT_MISREAD_AS");
    const char *at =
        old && strstr(source, getenv("FAULT_MISREAD_BESIDE")) ? strstr(source, old) : 0;
    if (!at)
        return NULL;
    char *changed = malloc(strlen(source) + strlen(new) + 1);
    sprintf(changed, "%.*s%s%s", (int)(at - source), source, new, at + strlen(old));
    return changed;
}
