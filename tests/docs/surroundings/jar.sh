# Makes the jar, and keeps it out of the user's own Maven repository.
./dev dist jar local
export MAVEN_OPTS=-Dmaven.repo.local=$PWD/repository
# EXAMPLE
test -f repository/org/onnxjit/onnxjit/0.2.0/onnxjit-0.2.0.jar
