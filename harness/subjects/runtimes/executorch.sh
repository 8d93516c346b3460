# program.md over ExecuTorch's executor_runner, which keeps each tensor in a file of its own.
# The first arguments describe the outputs, each as "PLACE TYPE SHAPE". Runs on mksh and toybox too.

say() { printf '\nharness: %s\n' "$*" >&2; }

: >outputs.list
while [ "$1" != --model ]; do
    echo "$1" >>outputs.list
    shift
done
model=$2 inputs=$4 outputs=$6 backend=$8 runs=${12}
shift 12
[ "$1" = --placement ] && shift

[ -e "${model%.*}.ptd" ] && set -- "--data_path=${model%.*}.ptd" "$@"
if [ "$backend" = cpu ]; then
    model=$model.cpu
    if [ ! -e "$model" ]; then
        echo "that takes ${model##*/}, an export without the Vulkan partitioner" >&2
        exit 1
    fi
fi

files= count=0 at=1
while header=$(tail -c +$at "$inputs" | head -n 1) && [ -n "$header" ]; do
    size=${header#* * } size=${size%% *}
    at=$((at + ${#header} + 1))
    tail -c +$at "$inputs" | head -c "$size" >input-$count.bin
    files=${files:+$files,}input-$count.bin
    at=$((at + size)) count=$((count + 1))
done

rm -f output-*.bin runner.status
{
    began=$(date +%s)
    executor_runner "--model_path=$model" "--inputs=$files" --output_file=output \
        --num_executions=$((runs + 1)) "$@" >/dev/null &
    wait $!
    echo $? >runner.status
    # An Android build writes its timings and its complaints to logcat alone.
    [ -x /system/bin/logcat ] && logcat -d -v raw -T "$began.000" --pid=$! -s ExecuTorch
} 2>&1 | tee runner.log >&2
status=$(cat runner.status)
lack=$(grep -m 1 -oE 'Missing operator.*|Backend [^ ]+ is not registered' runner.log)
if [ -n "$lack" ]; then
    say "error executor_runner was built without a part that ${model##*/} needs: $lack"
    exit 2
fi
# The runner's death by a signal must reach the harness as one.
[ "$status" -gt 128 ] && kill -$((status - 128)) $$
[ "$status" = 0 ] || exit "$status"

while read -r place type shape; do
    echo "$type $shape" $(wc -c <output-$place.bin) output$place
    cat output-$place.bin || exit
done <outputs.list >"$outputs"
say init $(sed -n 's/.*Model loaded in \([0-9.]*\) ms.*/\1/p' runner.log)
say inference $(sed -n '/Iteration 1 of/d; s/.*Iteration .*: \([0-9.]*\) ms.*/\1/p' runner.log)
say done
