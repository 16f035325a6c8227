import weka.classifiers.trees.J48;
import weka.core.Instances;
import weka.core.Utils;
import weka.core.converters.ConverterUtils.DataSource;
import weka.filters.Filter;
import weka.filters.supervised.attribute.Discretize;

/**
 * Prints Weka's results in full precision; Weka's command line rounds them.
 * Usage: j48|mdlp|mdlp-seconds FILE [J48 OPTIONS]...
 */
public class WekaRunner {
    public static void main(String[] arguments) throws Exception {
        String task = arguments[0];
        Instances table = DataSource.read(arguments[1]);
        table.setClassIndex(table.numAttributes() - 1);
        StringBuilder output = new StringBuilder();
        if (task.equals("j48")) {
            for (int i = 2; i < arguments.length; i++) {
                J48 tree = new J48();
                tree.setOptions(Utils.splitOptions("-A " + arguments[i])); // -A selects Laplace smoothing.
                tree.buildClassifier(table);
                output.append(tree).append("@@@\n").append((int) tree.measureNumLeaves()).append("\n@@@\n");
                for (int row = 0; row < table.numInstances(); row++) {
                    appendLine(output, tree.distributionForInstance(table.instance(row)));
                }
                output.append("=====\n");
            }
        } else {
            long startTime = System.nanoTime();
            Discretize discretizer = new Discretize();
            discretizer.setInputFormat(table);
            Filter.useFilter(table, discretizer);
            if (task.equals("mdlp-seconds")) {
                output.append((System.nanoTime() - startTime) / 1e9);
            } else {
                for (int column = 0; column < table.classIndex(); column++) {
                    appendLine(output, discretizer.getCutPoints(column));
                }
            }
        }
        System.out.print(output);
    }

    /** Appends the values as one line. Weka returns null for a column without cut points. */
    static void appendLine(StringBuilder output, double[] values) {
        if (values != null) {
            for (double value : values) {
                output.append(value).append(' ');
            }
        }
        output.append('\n');
    }
}
