/* Specimen: a toy library that imitates three failures which users of TensorFlow's bindings once reported.
 * It is not TensorFlow. It is built twice, broken and fixed. */
int version(void);
int float_tensor(void);
int string_tensor(const char *text);

void *graph_restore(int operations);
int graph_walk(void *graph);

int graph_save(const char *path, int length);
