# The comment `/perf`, from someone who may write to the repository, measures a pull request once.
# This only starts perf-gate-pr.yml again: here, the pull request's code would have the default branch's rights.
name: perf-gate comment

on:
  issue_comment:
    types: [created]

permissions:
  actions: write
  pull-requests: write

jobs:
  start:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/perf') && vars.PERF_GATE_RUNNERS == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - shell: bash
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          event() { jq --raw-output "$1" "$GITHUB_EVENT_PATH"; }
          api() {
            curl --fail --silent --show-error --max-time 60 --header @- "${@:2}" \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1" <<< "Authorization: Bearer $GITHUB_TOKEN"
          }
          [[ $(event '.comment.body | test("\\A/perf\\s*\\z")') == true ]] || exit 0

          # Not `author_association`: a member or a collaborator may have no more than read access.
          permission=$(api "collaborators/$(event '.comment.user.login | @uri')/permission" | jq --raw-output .permission)
          if [[ $permission != admin && $permission != write ]]; then
            echo "::notice::Only those with write access can use /perf."
            exit 0
          fi

          # The branch's last run before the comment is of what its author saw.
          head=$(api "pulls/$(event .issue.number)" | jq '.head | {sha, ref, repo: .repo.full_name}')
          branch=$(jq --raw-output '.ref | @uri' <<< "$head")
          run=$(api "actions/workflows/perf-gate-pr.yml/runs?event=pull_request&per_page=100&branch=$branch" |
            jq --argjson head "$head" --arg asked "$(event .comment.created_at)" '.workflow_runs
              | map(select(.head_repository.full_name == $head.repo and .created_at < $asked))
              | max_by(.created_at) | select(.head_sha == $head.sha).id')
          if [[ -z $run ]]; then
            echo "::error::The pull request changed after the comment, or has a conflict. Comment again once it has none."
            exit 1
          fi
          api "actions/runs/$run/rerun" --request POST
          api "issues/comments/$(event .comment.id)/reactions" --data '{"content": "rocket"}' > /dev/null || true
