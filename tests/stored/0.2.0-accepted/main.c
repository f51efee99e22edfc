int *volatile pointer;
int main(void) { return *pointer; }
