// Real op libraries may name functions that no loaded library has. This one is never called.
void defined_nowhere(void);

void never_called(void) { defined_nowhere(); }
