# Draws docs/images/lateness.svg from the table in docs/reference/performance.md: gnuplot bench/lateness.gp
set terminal svg size 720,380 font "sans-serif,13" background "white"
set output "docs/images/lateness.svg"
set datafile separator "|"
set logscale y
set xrange [0:1550]
set xlabel "tasks due each second"
set ylabel "lateness, ms"
set format y "%.0f"
set grid
set key bottom right
table = "< sed -n '/^## Lateness/,/^## Peaks/p' docs/reference/performance.md | grep '^| [0-9]' | tr -d ', '"
plot table using 2:4 with linespoints lc "#0b62d6" lw 2 pt 7 title "Nacron p99", \
  table using 2:3 with linespoints lc "#0b62d6" lw 2 dt 2 pt 6 title "Nacron p50", \
  table using 2:6 with linespoints lc "#c2570c" lw 2 pt 5 title "XXL-JOB p99", \
  table using 2:5 with linespoints lc "#c2570c" lw 2 dt 2 pt 4 title "XXL-JOB p50"
