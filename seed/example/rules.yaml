# For a changed signal, the first rule that matches makes the move.
rules:
  - name: invoices
    sensor: inbox
    when: "signal.next && contains(signal.next.lowercase, 'invoice')"
    env: {FILE: signal.next.name}
    do: {action: run_shell, cmd: 'sh put.sh invoices'}

  - name: pictures
    sensor: inbox
    when: "contains(['.jpg', '.jpeg', '.png', '.svg'], signal.next.suffix)"
    env: {FILE: signal.next.name}
    do: {action: run_shell, cmd: 'sh put.sh pictures'}

  - name: notes
    sensor: inbox
    when: "contains(['.md', '.txt'], signal.next.suffix)"
    env: {FILE: signal.next.name}
    do: {action: run_shell, cmd: 'sh put.sh notes'}

  - name: the-rest
    sensor: inbox
    when: signal.next
    env: {FILE: signal.next.name}
    do: {action: run_shell, cmd: 'sh put.sh other'}
