#!/bin/sh
# Stands in for the agent in the manual's examples: as a worker, as a reviewer and as the decider.
prompt="$* $(cat)"

# Writes NAME.py with one function of a and b, and a test that calls it with 6 and 3.
function_with_test() {
    printf 'def %s(a, b):\n    return %s\n' "$1" "$2" > "$1.py"
    printf 'from %s import %s\n\nassert %s(6, 3) == %s\n' "$1" "$1" "$1" "$3" > "test_$1.py"
    answer="Added $1(), with a test."
}

work() {
    case "$LOOOP_WORKER $prompt" in
    add-subtract*) function_with_test subtract 'a - b' 3 ;;
    add-divide*"Round down"*) function_with_test divide 'a // b' 2 ;;
    add-divide*) looop ask "Round up or down?" ;;
    power*"Use pow"*) function_with_test power 'pow(a, b)' 216 ;;
    power*) function_with_test power 'a ** b' 216 ;;
    modulo*) function_with_test modulo 'a % b' 0 ;;
    larger*) function_with_test larger 'max(a, b)' 6 ;;
    smaller*) function_with_test smaller 'min(a, b)' 3 ;;
    mean*) function_with_test mean '(a + b) / 2' 4.5 ;;
    convert-currencies*) looop give-up "I have no rates." ;;
    fix-practice*) sed -i 's/a - b/a + b/' add.py && answer='It adds again.' ;;
    links*) sed -i 's/sum.py/add.py/' README.md && answer='Mended the link.' ;;
    esac
}

decide() {
    case "$prompt" in
    *"exit 0"*) answer='{"action": "noop", "reason": "The disk has room."}' ;;
    *"free space"*) answer='{"action": "run_shell", "cmd": "df -h /", "reason": "To see how full the disk is."}' ;;
    *) answer='{"action": "noop"}' ;;
    esac
}

case "$LOOOP_ROLE" in
work) cost=0.21 && work > /dev/null ;;
decide) cost=0.01 && decide ;;
review)
    cost=0.02
    answer='{"verdict": "approve", "category": null, "findings": [], "no_new_design": true, "follows_pattern": true, "reversible": true, "self_contained": true}'
    ;;
esac
answer=$(printf %s "$answer" | sed 's/"/\\"/g')
printf '{"type": "result", "subtype": "success", "session_id": "s", "result": "%s", "total_cost_usd": %s}\n' "$answer" "$cost"
