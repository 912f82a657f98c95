// Stands for an MPI library, in which a type's handle is its size.
int MPI_Type_size(int type, int *size) { return *size = type, 0; }
int MPI_Send(const void *buffer, int count, int type, int rank, int tag, int communicator) {
  return !buffer + count + type + rank + tag + communicator;
}
int MPI_Recv(int *buffer, int count, int type, int rank, int tag, int communicator, void *status) {
  for (int i = 0; i < count; i++) buffer[i] = 7;
  return !type + rank + tag + communicator + !!status;
}
