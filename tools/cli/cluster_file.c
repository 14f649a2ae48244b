#include "cluster_file.h"

#include "command.h"

#include "base/util.h"
#include "config/problems.h"

#include <bulkhead/clients.h>

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool join_path(char out[PATH_MAX], const char *folder, const char *path) {
    return snprintf(out, PATH_MAX, "%s%s%s", *path == '/' ? "" : folder, *path == '/' ? "" : "/",
                    path) < PATH_MAX;
}

// What is installed with this program is found from where the program is.
static bool installed_path(char out[PATH_MAX], const char *from_bin, const char *name) {
    BH_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    char folder[PATH_MAX];
    return self && join_path(folder, dirname(self), from_bin) && join_path(out, folder, name);
}

static void check_keys(bh_problems *problems, json_t *object, const char *first,
                       const char *second) {
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (strcmp(key, first) == 0 || strcmp(key, second) == 0)
            continue;
        bh_suggestion suggestion = {.typed = key};
        bh_suggest(&suggestion, first);
        bh_suggest(&suggestion, second);
        bh_problem_unknown(problems, "key", &suggestion);
    }
}

static void find_program(bh_problems *problems, const cluster_file *file, cluster_member *member,
                         const char *program) {
    bool found = strchr(program, '/')
                     ? join_path(member->program, file->folder, program)
                     : installed_path(member->program, BH_PROGRAMS_FROM_BIN, program);
    struct stat status;
    if (!found || stat(member->program, &status) != 0 || !S_ISREG(status.st_mode) ||
        access(member->program, X_OK) != 0)
        bh_problem(problems, "there is no program at %s%s", member->program,
                   strchr(program, '/') ? "" : "; write one of your own as a path, such as ./name");
}

static void check_config(bh_problems *problems, cluster_member *member) {
    bh_config_source source = {
        .path = member->config, .schemes = bh_client_schemes, .report = print_problem};
    bh_config *config = bh_config_load(&source, NULL);
    if (config)
        member->drain_ms = config->drain_ms;
    else
        bh_problem(problems, "its config is not valid");
    bh_config_free(config);
}

static void read_member(bh_problems *problems, cluster_file *file, const char *name,
                        json_t *value) {
    cluster_member *member = &file->members[file->count++];
    member->held_ports[0] = member->held_ports[1] = -1;
    if (snprintf(member->name, sizeof member->name, "%s", name) >= (int)sizeof member->name ||
        !*name)
        bh_problem(problems, "a name needs 1 to %d bytes", BH_NAME_SIZE - 1);
    check_keys(problems, value, "program", "config");
    json_t *program = json_object_get(value, "program");
    if (json_is_string(program))
        find_program(problems, file, member, json_string_value(program));
    else if (program)
        bh_problem_with_type(problems, "a path as \"program\"", program, false);
    const char *config = json_string_value(json_object_get(value, "config"));
    if (!config || !join_path(member->config, file->folder, config))
        bh_problem(problems, "expected the path of the service's config as \"config\"");
    else
        check_config(problems, member);
}

static bool find_folder(char out[PATH_MAX], const char *path) {
    char copy[PATH_MAX];
    return snprintf(copy, sizeof copy, "%s", path) < PATH_MAX && realpath(dirname(copy), out);
}

static cluster_file *read_cluster(bh_problems *problems, json_t *root) {
    if (!json_is_object(root)) {
        bh_problem_with_type(problems, "an object", root, false);
        return NULL;
    }
    check_keys(problems, root, "services", "scratch");
    json_t *services = json_object_get(root, "services"),
           *scratch = json_object_get(root, "scratch");
    if (scratch && !json_is_boolean(scratch))
        bh_problem_with_type(problems, "true or false as \"scratch\"", scratch, true);
    bh_problems_enter(problems, "services");
    if (!json_object_size(services))
        bh_problem(problems, "expected an object with at least one service");
    cluster_file *file =
        calloc(1, sizeof *file + json_object_size(services) * sizeof(cluster_member));
    if (!file || !find_folder(file->folder, problems->source.path)) {
        bh_problem(problems, "cannot find the file's folder");
        return file;
    }
    file->scratch = json_is_true(scratch);
    const char *name;
    json_t *value;
    json_object_foreach (services, name, value) {
        size_t outer = bh_problems_enter(problems, name);
        if (json_is_object(value))
            read_member(problems, file, name, value);
        else
            bh_problem_with_type(problems, "an object with a \"config\"", value, true);
        bh_problems_leave(problems, outer);
    }
    return file;
}

cluster_file *cluster_file_load(const char *path) {
    char demo[PATH_MAX] = "";
    if (!path)
        installed_path(demo, BH_CONFIGS_FROM_BIN, "cluster.json");
    bh_problems problems = {.source = {.path = path ? path : demo, .report = print_problem}};
    json_auto_t *root = bh_read_json_file(&problems);
    cluster_file *file = root ? read_cluster(&problems, root) : NULL;
    if (!problems.count)
        return file;
    cluster_file_free(file);
    return NULL;
}

void cluster_file_free(cluster_file *file) {
    for (size_t i = 0; file && i < file->count; i++)
        for (size_t j = 0; j < BH_COUNT(file->members[i].held_ports); j++)
            if (file->members[i].held_ports[j] >= 0)
                close(file->members[i].held_ports[j]);
    free(file);
}
