/* A PAM module that asks one question, as a one-time-code module does.
 * Arguments: PROMPT FILE. It appends any answer to FILE and accepts it.
 * The declarations are here so that building it needs no PAM headers. */
#include <stdio.h>

enum { PAM_SUCCESS = 0, PAM_PROMPT_ECHO_OFF = 1, PAM_AUTH_ERR = 7 };

int pam_prompt(void *pam, int style, char **answer, const char *format, ...);

int pam_sm_authenticate(void *pam, int flags, int argc, const char **argv) {
    char *answer = NULL;
    if (argc != 2 || pam_prompt(pam, PAM_PROMPT_ECHO_OFF, &answer, "%s", argv[0]) || !answer)
        return PAM_AUTH_ERR;
    FILE *record = fopen(argv[1], "a");
    if (!record)
        return PAM_AUTH_ERR;
    fprintf(record, "%s\n", answer);
    fclose(record);
    return PAM_SUCCESS;
}

int pam_sm_setcred(void *pam, int flags, int argc, const char **argv) {
    return PAM_SUCCESS;
}
