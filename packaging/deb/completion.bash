# shellcheck shell=bash
eval "$(bobbin completion bash)"
